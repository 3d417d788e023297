// data.html comes from clinaudit.figures.markup, which escapes all users' text.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".clickable");
  if (root.shownHtml !== data.html) {
    const scrolled = root.firstElementChild?.scrollTop ?? 0;
    root.innerHTML = root.shownHtml = data.html;
    root.firstElementChild.scrollTop = scrolled;
  }
  const mark = (index) => {
    root.querySelector(".picked")?.classList.remove("picked");
    root.querySelector(`[data-pick="${Number(index ?? -1)}"]`)?.classList.add("picked");
  };
  mark(data.picked);
  root.onclick = ({ target }) => {
    if (target.dataset.pick === undefined) return;
    mark(target.dataset.pick);
    setTriggerValue("picked", Number(target.dataset.pick));
  };
  root.onkeydown = (event) => event.key === "Enter" && root.onclick(event);
}
