from clinaudit.ui import shell

with shell.note_page("Present") as session:
    from clinaudit.ui.views.present import show

    show(session)
