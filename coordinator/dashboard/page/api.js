// Asks the cluster, with the token that the page's link brought.

/** Moves a token out of the address bar and the tab's history. Unlike a cookie, storage is not shared with other ports. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

/** Returns {data}, or {problem, message}, where the problem is "locked", "offline" or "refused". */
export async function ask(topic, job = "") {
  try {
    const response = await fetch(`api/${topic}?${new URLSearchParams({ job })}`, {
      headers: { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token") ?? "")}` },
      signal: AbortSignal.timeout(10_000),
    });
    if (response.ok) return { data: await response.json() };
    return { problem: { 401: "locked", 503: "offline" }[response.status] ?? "refused", message: await response.text() };
  } catch {
    return { problem: "offline", message: `Nothing answers at ${location.host}.` };
  }
}
