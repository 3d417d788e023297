from clinaudit.ui import shell

with shell.note_page("Steer and ablate") as desk:
    from clinaudit.ui.steer_view import show

    show(desk)
