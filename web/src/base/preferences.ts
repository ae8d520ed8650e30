// Choices that outlast the page. They are a cookie, as local storage would be lost with each new
// port.
export const DEFAULTS = {
  laneHeight: 18,
  rowGap: 5,
  labelWidth: 260,
  drawerHeight: Math.max(0.3 * innerHeight, 240),
  dark: -1,
};

const COOKIE = "sonde-viewer";
const YEAR_S = 365 * 24 * 60 * 60;

type Preferences = typeof DEFAULTS;

function load(): Preferences {
  const stored = new URLSearchParams(document.cookie.match(`${COOKIE}=([^;]*)`)?.[1]);
  const loaded = { ...DEFAULTS };
  for (const name of Object.keys(loaded) as (keyof Preferences)[]) {
    const value = Number.parseInt(stored.get(name) ?? "", 10);
    if (Number.isFinite(value)) loaded[name] = value;
  }
  return loaded;
}

export const preferences: Readonly<Preferences> = load();

export function prefer(changes: Partial<Preferences>): void {
  Object.assign(preferences, changes);
  const text = Object.entries(preferences).map(([name, value]) => `${name}=${Math.round(value)}`);
  // biome-ignore lint/suspicious/noDocumentCookie: not every browser has the Cookie Store API.
  document.cookie = `${COOKIE}=${text.join("&")}; max-age=${YEAR_S}; samesite=strict`;
}

export const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark(): boolean {
  return preferences.dark < 0 ? systemIsDark.matches : preferences.dark > 0;
}
