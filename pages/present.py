from clinaudit.ui import shell

with shell.note_page("Present") as desk:
    from clinaudit.ui.present_view import show

    show(desk)
