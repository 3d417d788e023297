from clinaudit.ui import shell

with shell.note_page("Trajectory") as desk:
    from clinaudit.ui.trajectory_view import show

    show(desk)
