/** Keeps what is shown current: each event on the server makes the screen load its data again. */
import { effect, signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { followEvents } from "../../openapi/client.ts";
import { messageOf } from "./format.ts";
import { api, chosenTeam, token } from "./session.ts";

/** However many events there are. */
const MIN_PAUSE_MS = 700;
const RETRY_MS = 3000;

export const isServerAway = signal(false);
const changes = new EventTarget();

export function refresh(): void {
  changes.dispatchEvent(new Event("change"));
}

export function followServer(): void {
  // A browser has six connections to a server for all its tabs, so a hidden tab gives its own up.
  const isVisible = signal(!document.hidden);
  document.addEventListener("visibilitychange", () => isVisible.value = !document.hidden);
  effect(() => {
    void chosenTeam.value;
    if (!token.value || !isVisible.value) return;
    const stop = new AbortController();
    // A refusal shows in the screens' own calls.
    follow(stop.signal).catch(refresh);
    return () => stop.abort();
  });
}

async function follow(signal: AbortSignal): Promise<void> {
  const onConnection = (isOpen: boolean): void => {
    isServerAway.value = !isOpen;
    if (isOpen) refresh();
  };
  for await (const _ of followEvents(api, { signal, onConnection })) refresh();
}

/** After a failure `data` stays as it was. */
export interface Loading<Data> {
  data?: Data;
  error?: string;
}

interface Renewal {
  /** For what changes without an event. */
  everyMs?: number;
  /** For what a guest answers, since asking keeps it awake. */
  isOnce?: boolean;
}

export function useLoad<Data>(
  load: () => Promise<Data>,
  inputs: unknown[],
  { everyMs, isOnce }: Renewal = {},
): Loading<Data> {
  const [state, setState] = useState<Loading<Data>>({});
  useEffect(() => {
    const stop = new AbortController();
    let wanted = Promise.withResolvers<unknown>();
    if (!isOnce) changes.addEventListener("change", (event) => wanted.resolve(event), { signal: stop.signal });
    setState({});
    (async () => {
      while (!stop.signal.aborted) {
        wanted = Promise.withResolvers();
        const next: Loading<Data> = await load().then((data) => ({ data }), (error) => ({ error: messageOf(error) }));
        if (stop.signal.aborted) return;
        setState(({ data }) => ({ data, ...next }));
        if (isOnce) return;
        const dueMs = next.error ? RETRY_MS : everyMs;
        if (dueMs) setTimeout(wanted.resolve, dueMs);
        await Promise.all([wanted.promise, new Promise((resolve) => setTimeout(resolve, MIN_PAUSE_MS))]);
      }
    })();
    return () => stop.abort();
  }, inputs);
  return state;
}
