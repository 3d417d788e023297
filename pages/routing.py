from clinaudit.ui import shell

with shell.page("Routing"):
    subject = shell.loaded_subject()
    from clinaudit.ui.views.routing import show

    show(subject)
