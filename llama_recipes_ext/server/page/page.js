// Whatever comes from a user or the model is set as text. Addresses are relative, so a proxy may add a prefix.

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const names = new Map(); // of languages, by code
let settings;
let file = null;
let running = new AbortController();

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error("The server can't be reached.")));
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new Error(answer?.error ?? `The server answered with status ${response.status}.`);
}

function showError(error) {
  ui.error.textContent = error?.message ?? "";
  ui.error.hidden = !error;
}

// Also drops a request in progress, whose answer would no longer match what the page shows.
function clearResult() {
  running.abort();
  ui.result.value = ui.status.textContent = "";
  ui.result.hidden = ui.translate.disabled = false;
  ui.ready.hidden = ui.flagged.hidden = true;
  ui.swap.disabled = ![...ui.target.options].some((option) => option.value === ui.source.value);
  showError(null);
}

function chooseFile(chosen) {
  file = chosen ?? null;
  ui["file-name"].textContent = file?.name ?? "";
  ui.file.value = ""; // so that the same file can be chosen again
  ui.chosen.hidden = !file;
  ui.text.hidden = Boolean(file);
  clearResult();
}

function request(signal) {
  const fields = { source: ui.source.value, target: ui.target.value, api_key: ui.key.value.trim() };
  // The server hangs up on a large body, and a browser then hides its reason.
  if ((file ?? new Blob([ui.text.value])).size > settings.maxBodyBytes) {
    throw new Error(`This is larger than the server's limit of ${settings.maxBodyBytes.toLocaleString("en")} bytes.`);
  }
  if (!file) {
    const body = JSON.stringify({ ...fields, q: ui.text.value, details: true });
    return ask("translate", { method: "POST", body, signal, headers: { "Content-Type": "application/json" } });
  }
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, file })) body.append(name, value);
  return ask("translate_file", { method: "POST", body, signal });
}

async function translate() {
  clearResult();
  if (!file && !ui.text.value.trim()) return ui.text.focus();
  const { signal } = (running = new AbortController());
  ui.status.textContent = "Translating…";
  ui.translate.disabled = true;
  try {
    showResult(await request(signal));
  } catch (error) {
    if (signal.aborted) return;
    ui.status.textContent = "";
    showError(error);
  }
  ui.translate.disabled = false;
}

function showResult({ translatedText, translatedFileUrl, faults, detectedLanguage }) {
  ui.result.value = translatedText ?? "";
  ui.result.lang = ui.target.value;
  ui.result.hidden = Boolean(translatedFileUrl);
  ui.ready.hidden = !translatedFileUrl;
  if (translatedFileUrl) ui.download.href = `download_file/${translatedFileUrl.split("/").pop()}`;
  ui.faults.replaceChildren(...faults.map(faultItem));
  ui.flagged.hidden = !faults.length;
  const detected = detectedLanguage ? `Taken for ${names.get(detectedLanguage.language)}. ` : "";
  ui.status.textContent = `${detected}${faults.length || "Nothing"} flagged.`;
}

function faultItem({ fault, place, message, source, translation }) {
  const item = ui.fault.content.cloneNode(true);
  for (const [part, text] of Object.entries({ kind: fault, place, message, source, translation })) {
    item.querySelector(`.${part}`).textContent = text ?? "";
  }
  return item;
}

// A language is listed under its own code first, and again under others, which a person has no use for.
function fillLanguages(languages) {
  for (const { code, name } of languages) names.set(code, name);
  const distinct = languages.filter((each) => languages.find(({ name }) => name === each.name) === each);
  distinct.sort((one, other) => one.name.localeCompare(other.name));
  const options = (among) => among.map(({ code, name }) => new Option(name, code));
  const { source, target } = settings.language;
  ui.source.append(...options(source.code === "auto" ? [source, ...distinct] : distinct));
  ui.target.append(...options(distinct.filter(({ code, targets }) => targets.includes(code))));
  [ui.source.value, ui.target.value] = [source.code, target.code];
}

function swapLanguages() {
  [ui.source.value, ui.target.value] = [ui.target.value, ui.source.value];
  ui.text.value = ui.result.value || ui.text.value;
  clearResult();
}

function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type !== "drop") return;
  if (event.dataTransfer.files.length > 1) return showError(new Error("Drop one file at a time."));
  chooseFile(event.dataTransfer.files[0]);
}

function listen() {
  ui.translate.onclick = translate;
  ui.swap.onclick = swapLanguages;
  ui.choose.onclick = () => ui.file.click();
  ui.file.onchange = () => chooseFile(ui.file.files[0]);
  ui.remove.onclick = () => chooseFile(null);
  ui.source.onchange = ui.target.onchange = clearResult;
  document.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey || event.target === ui.key)) translate();
  };
  for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, onDrag);
}

async function start() {
  settings = await ask("frontend/settings");
  fillLanguages(await ask("languages"));
  ui["key-field"].hidden = !settings.keyRequired;
  ui.file.accept = settings.supportedFilesFormat.join(",");
  ui.formats.textContent = `Files: ${settings.supportedFilesFormat.join(" ")}`;
  listen();
  clearResult();
}

start().catch(showError);
