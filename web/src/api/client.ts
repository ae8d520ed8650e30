import { redraw } from "../base/redraw";

export type Query = Record<string, string | number | bigint | boolean | number[] | undefined>;

const token = new URLSearchParams(location.search).get("token") ?? "";

/** Whether the last request reached the server, and how many are under way. */
export const connection = { lost: false, pending: 0 };

/** Leaves out parameters that are undefined, false or empty. */
export function route(path: string, query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== false && `${value}`) parameters.set(name, `${value}`);
  }
  return `api/${path}?${parameters}`;
}

/** For a link, which cannot carry a header. */
export const withToken = (url: string): string => `${url}&token=${encodeURIComponent(token)}`;

async function request<Reply>(url: string, init: RequestInit): Promise<Reply> {
  connection.pending++;
  try {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(url, { ...init, headers }).catch((cause) => {
      if (init.signal?.aborted) throw cause;
      connection.lost = true;
      throw new Error("The viewer's server does not answer.");
    });
    connection.lost = false;
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.error);
    return reply;
  } finally {
    connection.pending--;
    redraw();
  }
}

export function get<Reply>(url: string, signal?: AbortSignal): Promise<Reply> {
  return request(url, { signal });
}

export function send<Reply>(method: string, path: string, body: object = {}): Promise<Reply> {
  return request(route(path), { method, body: JSON.stringify(body) });
}

export const messageOf = (cause: unknown): string =>
  cause instanceof Error ? cause.message : `${cause}`;
