"""Pick one of the profile's latents, or any other by its number."""

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.model.edits import Latent
from clinaudit.ui.controls.notices import announce
from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.session import Session

NO_SAE = (
    "This profile has no SAE, so it has no latents. Train one with `clinaudit sae train`, or name one in a profile."
)


def pick_latent(session: Session, label: str, choice: str) -> Latent:
    """`choice` names the field of the user's choices that this sets."""
    profile, key = session.subject.profile, f"{choice}_latent"
    current = getattr(session.choices, choice) or Latent(profile.saes[0].layer, 0)
    setattr(session.choices, choice, current)
    offered = {session.label(latent): latent for latent in (*(named.latent for named in profile.latents), current)}

    def picked(typed: str | None) -> None:
        try:
            latent = offered.get(typed or "") or profile.find(typed or "")[0]
            session.subject.engine.check(latent)
        except AuditError as error:
            announce(str(error))
        else:
            setattr(session.choices, choice, latent)

    controlled(
        st.selectbox,
        label,
        session.label(current),
        picked,
        offered,
        key=key,
        accept_new_options=True,
        help="A latent is one pattern that a sparse autoencoder (SAE) finds in the model's state. "
        "Type a number to pick any other.",
    )
    return current
