// A Cutscore client, from nothing but the .proto files and Apache Arrow. See docs/protocol.md.

import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { tableFromIPC, tableToIPC } from "apache-arrow";

const CHUNK_BYTES = 256 << 10;
const BATCH_CELLS = 1 << 18;

const protocol = loadSync(["cutscore_api/v1/service.proto", "status.proto"], {
  includeDirs: ["../../proto", "."].map((path) => fileURLToPath(new URL(path, import.meta.url))),
  keepCase: true,
  longs: Number,
  enums: String,
});
const Service = grpc.loadPackageDefinition(protocol).cutscore_api.v1.CutscoreService;
const definition = (name) => protocol[`cutscore_api.v1.${name}`].type;

/**
 * `status` is gRPC's, and `reason` is stable. `column`, `row`, `value` and `option` say where, when
 * known. If the input is only doubtful, `accept` is the value of that option which goes on.
 */
export class CutscoreError extends Error {
  constructor(message, facts) {
    super(message);
    Object.assign(this, { name: "CutscoreError" }, facts);
  }
}

const refusal = (reason, message, option) =>
  new CutscoreError(message, { status: "INVALID_ARGUMENT", reason, option });
const unavailable = (reason, message) => new CutscoreError(message, { status: "UNAVAILABLE", reason });

// protobuf.js drops what it does not know and bends what does not fit, without a word.
function checkSpec(rpc, spec) {
  const type = definition(`${rpc}Request`).field.find(({ name }) => name === "spec").typeName;
  const fields = new Map(definition(type).field.map((field) => [field.name, field]));
  for (const [name, given] of Object.entries(spec)) {
    const field = fields.get(name);
    if (!field) throw refusal("UNKNOWN_OPTION", `There is no option '${name}'.`);
    const isList = field.label === "LABEL_REPEATED";
    if (Array.isArray(given) !== isList || ![given].flat().every((value) => fits(field, value))) {
      const wanted = `${isList ? "a list of " : ""}${field.typeName || field.type}`;
      const message = `\`${name}\` takes ${wanted}, not ${JSON.stringify(given)}.`;
      throw refusal("BAD_OPTION", message, name);
    }
  }
}

function fits({ type, typeName }, value) {
  if (type === "TYPE_ENUM") return definition(typeName).value.some(({ name }) => name === value);
  if (type === "TYPE_INT32") return value === (value | 0);
  if (type === "TYPE_INT64") return Number.isSafeInteger(value);
  return typeof value === { TYPE_DOUBLE: "number", TYPE_BOOL: "boolean", TYPE_STRING: "string" }[type];
}

function* requests(spec, { data, ...others }) {
  const inputs = Object.entries({ ...others, data }).filter(([, input]) => input);
  const files = inputs.filter(([, input]) => input instanceof Uint8Array);
  const tables = inputs.filter((input) => !files.includes(input));
  yield { spec, files: files.map(([name, content]) => ({ name, content })) };
  for (const [name, table] of tables) {
    const rows = Math.ceil(BATCH_CELLS / Math.max(table.numCols, 1));
    for (let start = 0; start < Math.max(table.numRows, 1); start += rows) {
      const ipc = tableToIPC(table.slice(start, start + rows), "stream");
      for (let at = 0; at < ipc.length; at += CHUNK_BYTES) {
        yield { chunks: [{ name, ipc: ipc.subarray(at, at + CHUNK_BYTES) }] };
      }
    }
  }
  yield { end: { row_counts: tables.map(([name, table]) => ({ name, rows: table.numRows })) } };
}

function translated(failure) {
  const [trailer] = failure.metadata.get("grpc-status-details-bin");
  const details = trailer ? protocol["google.rpc.Status"].deserialize(trailer).details : [];
  const detail = details?.find(({ type_url }) => type_url.endsWith("/google.rpc.ErrorInfo"));
  const info = detail ? protocol["google.rpc.ErrorInfo"].deserialize(detail.value) : {};
  const facts = { ...info.metadata };
  facts.row &&= Number(facts.row);
  // As a spec spells it: not-a-case is DOUBT_NOT_A_CASE.
  facts.accept &&= `DOUBT_${facts.accept.toUpperCase().replaceAll("-", "_")}`;
  const status = grpc.status[failure.code];
  return new CutscoreError(failure.details, { status, reason: info.reason ?? status, ...facts });
}

function resultOf(pieces, { summary, settings }) {
  const tables = {};
  for (const { name, rows = 0 } of summary?.row_counts ?? []) {
    tables[name] = tableFromIPC(Buffer.concat(pieces.get(name) ?? []));
    if (tables[name].numRows !== rows) summary = undefined;
  }
  if (!summary) throw unavailable("INCOMPLETE_ANSWER", "The server's answer was cut off.");
  const { notes = [], report, html, docx, version } = summary;
  return { tables, notes, report, html, docx, version, settings };
}

export class Client {
  #stub;
  #metadata = new grpc.Metadata();
  #silenceMs;

  /**
   * `credentials` come from grpc.credentials.createSsl; without them there is no TLS. A server that
   * leaves a call or a ping unanswered for `silenceMs` is taken to be lost.
   */
  constructor(address, { token = process.env.CUTSCORE_TOKEN, credentials, silenceMs = 60_000 } = {}) {
    this.#silenceMs = silenceMs;
    const isLocal = /^(localhost|127\.0\.0\.1|\[::1\]):\d+$/.test(address);
    if (token && !credentials && !isLocal) {
      throw refusal("TOKEN_IN_CLEAR", "The token would travel unencrypted. Give `credentials`.");
    }
    if (token) this.#metadata.set("authorization", `Bearer ${token}`);
    this.#stub = new Service(address, credentials ?? grpc.credentials.createInsecure(), {
      "grpc.max_receive_message_length": -1,
      "grpc.enable_retries": 0, // they would hold a copy of what is sent
      "grpc.enable_http_proxy": Number(!isLocal),
      "grpc.keepalive_time_ms": Math.ceil(silenceMs / 2),
      "grpc.keepalive_timeout_ms": silenceMs,
    });
  }

  // Each RPC is a method, such as classificationAccuracy(spec, inputs, options). `inputs` are Arrow
  // tables by name. `items` may be the bytes of a calibration file instead.
  static {
    for (const rpc of Object.keys(Service.service)) {
      Client.prototype[rpc[0].toLowerCase() + rpc.slice(1)] = function (spec, inputs, options) {
        return this.#call(rpc, spec, inputs, options);
      };
    }
  }

  close() {
    this.#stub.close();
  }

  async #call(rpc, spec, inputs = {}, { onProgress, deadline, signal } = {}) {
    checkSpec(rpc, spec);
    signal?.throwIfAborted();
    const call = this.#stub[rpc](this.#metadata, { deadline });
    const cancel = () => call.cancel();
    const upload = Readable.from(requests(spec, inputs));
    const pieces = new Map();
    let last = {};
    let unanswered;
    signal?.addEventListener("abort", cancel);
    try {
      await new Promise((resolve, reject) => {
        // grpc-js sends no pings until it has connected, and would wait for that for ever.
        const giveUp = () => reject(unavailable("UNREACHABLE", "The server did not answer."));
        unanswered = setTimeout(giveUp, this.#silenceMs);
        // A result counts only once the status is OK and the last message has been read.
        const ended = new Promise((done) => call.on("end", done));
        call.on("status", ({ code }) => code === grpc.status.OK && resolve(ended));
        call.on("error", (failure) => reject(failure.metadata ? translated(failure) : failure));
        call.on("data", (response) => {
          clearTimeout(unanswered);
          last = response;
          if (response.progress) onProgress?.(response.progress);
          for (const { name, ipc } of response.chunks ?? []) {
            if (!pieces.has(name)) pieces.set(name, []);
            pieces.get(name).push(ipc);
          }
        });
        upload.on("error", reject).pipe(call);
      });
    } finally {
      clearTimeout(unanswered);
      signal?.removeEventListener("abort", cancel);
      upload.destroy();
      cancel();
    }
    return resultOf(pieces, last);
  }
}
