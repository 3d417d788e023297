from clinaudit.ui import shell

with shell.page("Findings"):
    from clinaudit.ui.findings_view import show

    show()
