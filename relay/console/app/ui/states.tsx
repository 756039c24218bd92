import type { ComponentChildren, JSX } from 'preact';
import type { Loaded } from '../client/load.ts';

export interface Parent {
  children?: ComponentChildren;
}

export type Tone = 'good' | 'warn' | 'bad' | 'plain';

export function Loading(): JSX.Element {
  return (
    <p class="loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Notice({ tone = 'plain', children }: Parent & { tone?: Tone }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

export function Problem({ error, retry }: { error: Error; retry?: () => void }): JSX.Element {
  return (
    <Notice tone="bad">
      <span>{error.message}</span>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Notice>
  );
}

export function Badge({ tone = 'plain', children }: Parent & { tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** Shows that something is loading, why it failed, or else what `children` makes of it. */
export function Await<Value>(props: {
  for: Loaded<Value>;
  children: (value: Value) => ComponentChildren;
}): ComponentChildren {
  const { value, error, reload } = props.for;
  return (
    <>
      {error && <Problem error={error} retry={reload} />}
      {value === undefined ? !error && <Loading /> : props.children(value)}
    </>
  );
}

const TONES: Record<string, Tone> = {
  live: 'good',
  completed: 'good',
  enabled: 'good',
  on: 'good',
  off: 'plain',
  failed: 'bad',
  banned: 'bad',
  skipped: 'plain',
  cancelled: 'plain',
  disabled: 'plain',
};

/** The state of a consumer, a run or a step. Whatever is neither good nor over is worth a look. */
export function Status({ of }: { of: string }): JSX.Element {
  return <Badge tone={TONES[of] ?? 'warn'}>{of.replace(/[_-]/g, ' ')}</Badge>;
}
