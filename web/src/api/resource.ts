import { get, messageOf } from "./client";

/** The reply to whichever URL was last asked for. Views ask each time they are drawn. */
export class Resource<Value> {
  value: Value | undefined;
  error: string | undefined;
  private url: string | undefined;
  private request: AbortController | undefined;

  use(url: string): this {
    if (url !== this.url) {
      this.clear();
      this.url = url;
      void this.reload();
    }
    return this;
  }

  /** Keeps the old value until the new one arrives. */
  async reload(): Promise<void> {
    if (!this.url) return;
    this.request?.abort();
    const request = new AbortController();
    this.request = request;
    this.error = undefined;
    try {
      this.value = await get<Value>(this.url, request.signal);
    } catch (cause) {
      if (!request.signal.aborted) this.error = messageOf(cause);
    }
  }

  clear(): void {
    this.request?.abort();
    this.url = this.value = this.error = undefined;
  }
}
