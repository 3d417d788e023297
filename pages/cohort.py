from clinaudit.ui import shell

with shell.page("Cohort"):
    subject = shell.loaded_subject()
    from clinaudit.ui.cohort_view import show

    show(subject)
