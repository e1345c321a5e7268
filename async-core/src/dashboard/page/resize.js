// The dialog that resizes an executor.

const resizeForm = byId("resize-form");
const resizeFields = Array.from(resizeForm.querySelectorAll("[name]"));
const labelOf = (field) => field.labels[0].firstChild.textContent.trim();

function openResize(executor) {
  const target = targetOf(executor);
  const opened = (field) => (executor[field.name] >= UNLIMITED ? "" : String(executor[field.name]));
  show(byId("resize-title"), `Resize ${brief(executor.name)}`);
  show(byId("resize-error"), "");
  for (const field of resizeFields) {
    field.value = opened(field);
    field.required = field.value !== "";
    field.placeholder = field.required ? "" : "no limit";
  }

  resizeForm.onsubmit = (event) => {
    event.preventDefault();
    // Only these are sent, so that what someone else has changed meanwhile stands.
    const edited = resizeFields.filter((field) => field.value !== opened(field) || field.validity.badInput);
    const wrong = edited.find((field) => !field.validity.valid);
    if (wrong) {
      const [least, most] = [wrong.min, wrong.max].map(Number).map(count);
      show(byId("resize-error"), `${labelOf(wrong)} must be a whole number from ${least} to ${most}.`);
      wrong.select();
    } else if (edited.length === 0) {
      byId("resize").close();
    } else {
      resize(target, edited);
    }
  };
  byId("resize").showModal();
  resizeFields[0].select();
}

async function resize(target, fields) {
  const { name } = target;
  const changes = fields.map((field) => [field.name, field.valueAsNumber ?? field.value]);
  try {
    await request("executors/resize", { ...target, ...Object.fromEntries(changes) });
  } catch (error) {
    const labelled = (text, field) => text.replaceAll(`\`${field.name}\``, labelOf(field));
    return show(byId("resize-error"), resizeFields.reduce(labelled, reason(error)));
  }
  byId("resize").close();
  const executor = (await refresh())?.executors.find((it) => it.name === name);
  toast(`Resized ${brief(name)}${executor ? `: core ${count(executor.core_size)}, ${growthOf(executor)}` : ""}`);
}
