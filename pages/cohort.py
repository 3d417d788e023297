from clinaudit.ui import shell

with shell.page("Cohort"):
    subject = shell.loaded_subject()
    from clinaudit.ui.views.cohort import show

    show(subject)
