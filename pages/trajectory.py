from clinaudit.ui import shell

with shell.note_page("Trajectory") as session:
    from clinaudit.ui.views.trajectory import show

    show(session)
