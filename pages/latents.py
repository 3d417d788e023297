from clinaudit.ui import shell

with shell.page("Latents"):
    subject = shell.loaded_subject()
    from clinaudit.ui.latents_view import show

    show(subject)
