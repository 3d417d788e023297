from clinaudit.ui import shell

with shell.page("Routing"):
    subject = shell.loaded_subject()
    from clinaudit.ui.routing_view import show

    show(subject)
