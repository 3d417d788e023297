from clinaudit.ui import shell

with shell.page("Causes and cures"):
    subject = shell.loaded_subject()
    from clinaudit.ui.causes_view import show

    show(subject)
