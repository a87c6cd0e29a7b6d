/**
 * Who is signed in. The token is in the origin's storage and goes out as a header. With no cookie, another site or a
 * sandbox on a sibling host name has nothing to send, read or overwrite.
 */
import { signal } from "@preact/signals";
import { type BroodClient, createBroodClient, unwrap } from "../../openapi/client.ts";
import { messageOf } from "./format.ts";

const TOKEN_ITEM = "brood.session";
const TEAM_ITEM = "brood.team";

export const token = signal(localStorage.getItem(TOKEN_ITEM));
/** The team that an admin has chosen to look at. */
export const chosenTeam = signal(sessionStorage.getItem(TEAM_ITEM));
export const signedOutBecause = signal("");

export const api: BroodClient = createBroodClient({ url: location.origin, apiKey: "" });
api.use({
  onRequest({ request }) {
    request.headers.set("X-API-Key", token.peek() ?? "");
    request.headers.set("X-Team", chosenTeam.peek() ?? "");
  },
  onResponse({ request, response }) {
    if (response.status !== 401 || request.headers.get("X-API-Key") !== token.peek()) return;
    signedOutBecause.value = "The session has ended, or its key was revoked.";
    keep(null);
  },
});

// Other tabs sign in and out too.
addEventListener("storage", ({ key, newValue }) => key === TOKEN_ITEM && keep(newValue));

export async function signIn(keyOrLink: string): Promise<void> {
  const client = createBroodClient({ url: location.origin, apiKey: keyOrLink.trim() });
  keep((await unwrap(client.POST("/sessions", { body: {} }))).token);
  signedOutBecause.value = "";
}

export async function signInWithLink(): Promise<void> {
  if (!location.hash.startsWith("#brood_link_")) return;
  const link = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  await signIn(link).catch((error) => signedOutBecause.value = messageOf(error));
}

export async function signOut(): Promise<void> {
  await api.DELETE("/sessions").finally(() => keep(null));
}

export function chooseTeam(team: string | null): void {
  remember(sessionStorage, TEAM_ITEM, chosenTeam.value = team);
}

function keep(next: string | null): void {
  chooseTeam(null);
  remember(localStorage, TOKEN_ITEM, token.value = next);
}

function remember(storage: Storage, item: string, value: string | null): void {
  if (value === null) storage.removeItem(item);
  else storage.setItem(item, value);
}
