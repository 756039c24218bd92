import { useEffect, useState } from 'preact/hooks';
import type { NostrEvent } from '../../../../schema/event.ts';
import { addressOf } from '../../../../schema/kinds.ts';
import type { Listener } from '../../../client/client.ts';
import { asError, UNREACHABLE } from '../../../client/refused.ts';
import { type Filter, subscribe } from './http.ts';

/** With neither a value nor an error, it is loading. */
export interface Loaded<Value> {
  readonly value?: Value;
  readonly error?: Error;
  reload(): void;
}

/** Loads when `inputs` change, and with `everyMs`, again and again while the page is in view. A reload keeps the old value up. */
export function useLoad<Value>(load: () => Promise<Value>, inputs: unknown[] = [], everyMs?: number): Loaded<Value> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; value?: Value; error?: Error }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let wanted = true;
    let timer: number | undefined;
    const run = async (first: boolean): Promise<void> => {
      if (first || !document.hidden) {
        const outcome = await load().then(
          (value) => ({ value }),
          (thrown) => ({ error: asError(thrown) }),
        );
        if (!wanted) return;
        // What is being typed into a loaded form outlives a relay that is away.
        const passing = 'error' in outcome && outcome.error === UNREACHABLE;
        setState((before) => ({ key, ...(passing && before.key === key && { value: before.value }), ...outcome }));
        // A signer or a relay that said no is not asked again and again.
        if ('error' in outcome && !passing) return;
      }
      if (everyMs) timer = window.setTimeout(run, everyMs, false);
    };
    void run(true);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round]);
  return { ...(state.key === key && state), reload: () => setRound((before) => before + 1) };
}

/** A listener that fills `found` afresh on each connection. It calls `show` once history has ended, and after each later event. */
export function collecting(found: { clear(): void }, add: Listener['event'], show: (more: boolean) => void): Listener {
  let more: boolean | undefined;
  return {
    began() {
      found.clear();
      more = undefined;
    },
    event(event, position) {
      add(event, position);
      if (more !== undefined) show(more);
    },
    ended(left) {
      more = left;
      show(more);
    },
  };
}

export interface Stream extends Loaded<NostrEvent[]> {
  /** Whether a limit left out stored events. */
  readonly more?: boolean;
}

/** The stored and live events of some filters, as they came. What it has stays up while new filters load. */
export function useEvents(filters: Filter[], inputs: unknown[] = []): Stream {
  const [state, setState] = useState<Omit<Stream, 'reload'>>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    const events = new Map<string, NostrEvent>();
    const add = (event: NostrEvent): unknown => events.set(event.id, event);
    const show = (more: boolean): void => setState({ value: [...events.values()], more });
    return subscribe(filters, { ...collecting(events, add, show), closed: (error) => setState({ error }) });
  }, [JSON.stringify([filters, inputs]), round]);
  return { ...state, reload: () => setRound((before) => before + 1) };
}

/** Of each replaceable event, the version that a relay would keep. */
export function newestOf(events: readonly NostrEvent[]): NostrEvent[] {
  const oldestFirst = events.toSorted((a, b) => a.created_at - b.created_at || (a.id < b.id ? 1 : -1));
  return [...new Map(oldestFirst.map((event) => [addressOf(event), event])).values()];
}
