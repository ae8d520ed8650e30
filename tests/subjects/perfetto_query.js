// Loads a trace into Perfetto's own trace processor and prints the one text that a query gives.
// Usage: node perfetto_query.js UI_FOLDER TRACE QUERY
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const [folder, trace, query] = process.argv.slice(2);

// Field numbers of Perfetto's TraceProcessorRpc messages.
const STREAM_MESSAGE = 1, SEQUENCE = 1, REQUEST = 2, TRACE_DATA = 101, QUERY_ARGS = 103, SQL = 1;
const QUERY_RESULT = 203, ERROR = 2, BATCH = 3, STRINGS = 5;
const APPEND = 1, FINALIZE = 2, QUERY = 3;

function varint(value) {
    return value < 128 ? [value] : [value % 128 + 128, ...varint(Math.floor(value / 128))];
}

const number = (field, value) => Buffer.from([...varint(field * 8), ...varint(value)]);
const nested = (field, bytes) =>
    Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(bytes.length)]), bytes]);

// The nested messages or strings at the end of a path of field numbers.
function find(bytes, field, ...rest) {
    let at = 0;
    const next = () => bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * next();
    const found = [];
    while (at < bytes.length) {
        const tag = next(), value = next();
        const body = tag % 8 === 2 ? bytes.subarray(at, at += value) : null;
        if (tag === field * 8 + 2)
            found.push(...rest.length ? find(body, ...rest) : [body]);
    }
    return found;
}

// The bundle expects to be a web worker that fetches its WebAssembly.
const worker = {
    console: {log() {}, warn() {}, error: console.error},
    performance, TextDecoder, setTimeout, importScripts() {}, location: {href: ''},
    crypto: require('crypto').webcrypto,
    XMLHttpRequest: class {
        open() {}
        send() { this.response = fs.readFileSync(path.join(folder, 'trace_processor.wasm')); }
    },
};
worker.self = worker;
vm.createContext(worker);
vm.runInContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'), worker);

process.once('beforeExit', () => {
    const replies = [];
    const port = {postMessage: (data) => replies.push(data)};
    worker.onmessage({data: port});
    const WorkerBytes = vm.runInContext('Uint8Array', worker);
    [[APPEND, nested(TRACE_DATA, fs.readFileSync(trace))],
     [FINALIZE, Buffer.alloc(0)],
     [QUERY, nested(QUERY_ARGS, nested(SQL, Buffer.from(query)))]].forEach(([request, body], i) => {
        const call = Buffer.concat([number(SEQUENCE, i), number(REQUEST, request), body]);
        port.onmessage({data: new WorkerBytes(nested(STREAM_MESSAGE, call))});
    });
    const stream = Buffer.concat(replies);
    const errors = find(stream, STREAM_MESSAGE, QUERY_RESULT, ERROR).join('');
    if (errors)
        throw new Error(errors);
    console.log(find(stream, STREAM_MESSAGE, QUERY_RESULT, BATCH, STRINGS).join('').replace('\0', ''));
});
