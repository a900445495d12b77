// Talks to the gateway. Paths are relative, so the page also works under a proxy's prefix.

// The server's typed error: a message, with the option, table and column that it is about.
class Refusal extends Error {
  constructor({ message, ...details }) {
    super(message);
    Object.assign(this, details);
  }
}

export async function fetchJson(path) {
  return (await fetch(path)).json();
}

// Posts a form. With `onLine`, each line of the answer is given to it as it comes, and without, the
// answer is returned as a file. Only XMLHttpRequest can report on an upload.
function post(path, entries, { token, signal, onProgress }, onLine) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    let read = 0;
    const readLines = () => {
      const end = request.responseText.lastIndexOf("\n") + 1;
      const lines = request.responseText.slice(read, end).split("\n").filter(Boolean);
      read = end;
      for (const line of lines.map((text) => JSON.parse(text))) {
        if (line.error) reject(new Refusal(line.error));
        else onLine(line);
      }
    };
    request.onprogress = () => onLine && request.status === 200 && readLines();
    request.onload = async () => {
      try {
        if (request.status === 200) resolve(onLine ? readLines() : request.response);
        else reject(new Refusal((await new Response(request.response).json()).error));
      } catch {
        reject(new Error(`Something between here and the server answered ${request.status}.`));
      }
    };
    request.onerror = () =>
      reject(new Error(read ? "The server was lost during the run." : "The server cannot be reached."));
    request.upload.onprogress = ({ loaded, total }) =>
      onProgress?.(loaded < total ? { stage: "Sending", done: loaded, total } : { stage: "Working" });
    request.onabort = () => reject(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => request.abort());
    request.open("POST", path);
    request.responseType = onLine ? "text" : "blob";
    request.setRequestHeader("Accept", "application/json");
    if (token) request.setRequestHeader("Authorization", `Bearer ${token.trim()}`);
    const form = new FormData();
    for (const [name, value] of entries) form.append(name, value);
    request.send(form);
  });
}

// A copy stays as it is, whatever is later saved over the file on the disk.
async function copyOf(file, table) {
  try {
    return new File([await new Response(file.stream()).blob()], file.name);
  } catch {
    const message = `'${file.name}' has changed or moved since it was chosen. Choose it again.`;
    throw new Refusal({ message, table });
  }
}

// The request with copies of its files, so that it means the same when it is sent again.
export async function frozen({ analysis, entries }) {
  const freeze = async ([name, value]) => [name, value instanceof File ? await copyOf(value, name) : value];
  return { analysis, entries: await Promise.all(entries.map(freeze)) };
}

// A large text file's first lines show its columns.
async function headOf(file) {
  const size = 1 << 20;
  if (file.size <= size || !/\.(csv|tsv|txt|dat)$/i.test(file.name)) return file;
  const bytes = new Uint8Array(await file.slice(0, size).arrayBuffer());
  const isLittleUtf16 = bytes[0] === 0xff;
  const end = bytes.lastIndexOf(10) + 1;
  return end ? new File([file.slice(0, end + isLittleUtf16)], file.name) : file;
}

// A file's columns, and its sheet and sheets if it is a workbook with several.
export async function preview(file, reading, how) {
  const head = await copyOf(await headOf(file));
  let found;
  await post("v1/columns", [...reading, ["data", head]], how, (line) => (found = line));
  return found;
}

export function fetchFile({ analysis, entries }, format, how, onLine) {
  const asked = [["format", format], ["page_words", "true"], ...entries];
  return post(`v1/${analysis.name}`, asked, how, onLine);
}

export async function analyse({ analysis, entries }, how) {
  const pieces = new Map();
  let result;
  await fetchFile({ analysis, entries: [["html", "true"], ...entries] }, "events", how, (event) => {
    if (event.progress) how.onProgress(event.progress);
    if (event.file) {
      const { name, base64 } = event.file;
      if (!pieces.has(name)) pieces.set(name, []);
      pieces.get(name).push(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)));
    }
    result = event.result ?? result;
  });
  if (!result) throw new Error("The server's answer was cut off. Run it again.");
  pieces.set("report.html", [result.html]);
  return { ...result, files: new Map([...pieces].map(([name, parts]) => [name, new Blob(parts)])) };
}
