/** Buttons and forms that call the server, and show that they are waiting or have failed. */
import { signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../format.ts";
import { refresh } from "../live.ts";

type Values = Record<string, string>;

interface Question {
  title: string;
  /** The label of the button that goes on. Without `run`, the dialog only tells. */
  verb?: string;
  body: ComponentChildren;
  isDestructive?: boolean;
  run?(values: Values): unknown;
}

const question = signal<Question | undefined>(undefined);
const notice = signal("");

export function ask(next: Question): void {
  question.value = next;
}

export function askToConfirm(verb: string, subject: string, consequence: string, run: () => unknown): void {
  ask({ title: `${verb} ${subject}?`, verb, body: <p>{consequence}</p>, isDestructive: true, run });
}

interface ActionProps {
  run(): unknown;
  kind?: "primary" | "danger";
  disabled?: boolean;
  children: ComponentChildren;
}

export function Action({ run, kind, disabled, children }: ActionProps): JSX.Element {
  const [isBusy, attempt] = useAttempt((message) => notice.value = message);
  return (
    <button type="button" class={kind} disabled={disabled} aria-busy={isBusy} onClick={() => attempt(run)}>
      {children}
    </button>
  );
}

interface FormProps extends Pick<ActionProps, "kind" | "children"> {
  verb: string;
  run(values: Values): unknown;
  onCancel?(): void;
}

export function Form({ verb, kind = "primary", run, onCancel, children }: FormProps): JSX.Element {
  const [failure, setFailure] = useState("");
  const [isBusy, attempt] = useAttempt(setFailure);
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.currentTarget)) as Values;
    attempt(() => run(values));
  };
  return (
    <form onSubmit={submit}>
      {children}
      {failure && <p class="failure" role="alert">{failure}</p>}
      <div class="actions">
        {onCancel && <button type="button" onClick={onCancel}>Cancel</button>}
        <button type="submit" class={kind} aria-busy={isBusy}>{verb}</button>
      </div>
    </form>
  );
}

export function Field({ label, ...input }: { label: string } & JSX.IntrinsicElements["input"]): JSX.Element {
  return (
    <label>
      {label}
      <input autocomplete="off" spellcheck={false} {...input} />
    </label>
  );
}

export function Dialog(): JSX.Element | null {
  const asked = question.value;
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => element.current?.showModal(), [asked]);
  useLayoutEffect(() => () => question.value = undefined, []);
  if (!asked) return null;
  const { title, verb, body, isDestructive, run } = asked;
  const close = (): void => element.current?.close();
  const answer = async (values: Values): Promise<void> => {
    await run?.(values);
    // `run` may have asked the next question.
    if (question.value === asked) close();
  };
  return (
    <dialog key={title} ref={element} aria-label={title} onClose={() => question.value = undefined}>
      <h2>{title}</h2>
      <Form verb={verb ?? "Done"} kind={isDestructive ? "danger" : "primary"} run={answer} onCancel={run && close}>
        {body}
      </Form>
    </dialog>
  );
}

export function Notice(): JSX.Element | null {
  if (!notice.value) return null;
  return (
    <p class="failure notice" role="alert">
      {notice.value} <button type="button" onClick={() => notice.value = ""}>Dismiss</button>
    </p>
  );
}

/** One attempt at a time. The button is not disabled meanwhile, since that would drop the keyboard's focus. */
function useAttempt(report: (failure: string) => void): [boolean, (run: () => unknown) => Promise<void>] {
  const [isBusy, setBusy] = useState(false);
  return [isBusy, async (run) => {
    if (isBusy) return;
    setBusy(true);
    report("");
    try {
      await run();
    } catch (error) {
      report(messageOf(error));
    }
    setBusy(false);
    refresh();
  }];
}
