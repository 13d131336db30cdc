// What Shiny's own controls do not do: switches that answer at once, a jump to an error, a check of file sizes,
// and choices that outlast a redrawing.
"use strict";

const byId = (id) => document.getElementById(id);

function sendSwitches(panel) {
  const boxes = [...panel.querySelectorAll("[name=assumed]")];
  const numbers = [...panel.querySelectorAll("[data-constant]")];
  Shiny.setInputValue("switched", {
    model: Number(panel.dataset.model),
    assumed: boxes.flatMap((box, i) => (box.checked ? [i] : [])),
    constants: Object.fromEntries(numbers.map((box) => [box.dataset.constant, box.value === "" ? null : Number(box.value)])),
  });
}

document.addEventListener("input", ({ target }) => {
  const panel = target.closest(".switches");
  if (!panel) return;
  for (const twin of target.closest(".slider")?.querySelectorAll("input") ?? []) {
    if (twin !== target) twin.value = target.value;
  }
  sendSwitches(panel);
});

function showAnswer() {
  byId("answer").focus({ preventScroll: true });
  byId("answer").parentElement.scrollTop = 0;
  byId("answer").scrollIntoView({ block: "nearest" });
  if (byId("answer").getBoundingClientRect().top > innerHeight / 2) byId("answer").scrollIntoView();
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.place) {
    byId("model").focus();
    byId("model").setSelectionRange(Number(target.dataset.place), Number(target.dataset.place) + 1);
  }
  if (target.dataset.run) Shiny.setInputValue("opened", Number(target.dataset.run), { priority: "event" });
  if (target.dataset.run || target.closest("#run")) showAnswer();
});

// Typing is sent after a pause, and Run must not overtake it.
document.addEventListener("click", ({ target }) => {
  if (target.closest("#run")) $("input[type=text], input[type=number], textarea").filter(".shiny-bound-input").trigger("change");
}, true);

document.addEventListener("change", (event) => {
  if (event.target.id !== "upload") return;
  const limit = Number(byId("drop").dataset.limit);
  const large = [...event.target.files].find((file) => file.size > limit);
  byId("too_large").hidden = !large;
  if (large) {
    byId("too_large").textContent = `${large.name} is over ${limit / 1e6} MB. Keep only the columns that you need, or use the command.`;
    event.target.value = "";
    event.stopImmediatePropagation();
  }
}, true);

for (const kind of ["dragover", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (kind === "drop") {
      document.querySelector("[name=source][value=file]").click();
      byId("upload").files = event.dataTransfer.files;
      byId("upload").dispatchEvent(new Event("change", { bubbles: true }));
    }
  }, true);
}

// The server redraws controls with the values that it had, and the user may have changed some since.
function withLatestValues(html, shown) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html });
  const olds = [...shown.querySelectorAll("input, select")];
  const news = [...fresh.content.querySelectorAll("input, select")];
  const isBox = (control) => ["radio", "checkbox"].includes(control.type);
  const key = (control) => (isBox(control) ? `${control.name || control.id}=${control.value}` : control.id);
  const twins = new Map(news.map((control) => [key(control), control]));
  for (const old of olds) {
    const twin = twins.get(key(old));
    if (twin?.type !== old.type) continue;
    if (old.type === "radio") {
      if (old.checked) for (const each of news) if (each.name === old.name) each.toggleAttribute("checked", each === twin);
    } else if (old.type === "checkbox") {
      twin.toggleAttribute("checked", old.checked);
    } else if (old.tagName === "SELECT") {
      const options = [...twin.options];
      if (options.some((each) => each.value === old.value)) {
        for (const each of options) each.toggleAttribute("selected", each.value === old.value);
      }
    } else {
      twin.setAttribute("value", old.value);
    }
  }
  return fresh.innerHTML;
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelector("#drop input[type=text]").setAttribute("aria-label", "The chosen file");
  Shiny.addCustomMessageHandler("set", (elements) => {
    for (const [id, properties] of Object.entries(elements)) Object.assign(byId(id), properties);
  });
  $("#knowledge_choice, #form").on("shiny:value", ({ target, value }) => {
    if (value?.html) value.html = withLatestValues(value.html, target);
  });
  $(document).on("shiny:disconnected", () => { byId("closed").hidden = false; byId("closed").scrollIntoView(); });
});
