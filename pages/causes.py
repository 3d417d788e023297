from clinaudit.ui import shell

with shell.page("Causes and cures"):
    subject = shell.loaded_subject()
    from clinaudit.ui.views.causes import show

    show(subject)
