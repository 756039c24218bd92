import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { information } from '../client/community.ts';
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

interface Headed extends Parent {
  title: string;
  lead?: ComponentChildren;
  actions?: ComponentChildren;
}

function Heading({ Tag, title, lead, actions }: Headed & { Tag: 'h1' | 'h2' }): JSX.Element {
  return (
    <header class="heading">
      <div>
        <Tag>{title}</Tag>
        {lead && <p>{lead}</p>}
      </div>
      {actions && <div class="row">{actions}</div>}
    </header>
  );
}

/** `narrow` is for a single form, and `fill` for a page that does its own scrolling. */
export function Page({ layout, children, ...heading }: Headed & { layout?: 'narrow' | 'fill' }): JSX.Element {
  const { title } = heading;
  const community = information.value?.name;
  useEffect(() => {
    document.title = community && community !== title ? `${title} · ${community}` : title;
  }, [title, community]);
  return (
    <div class={`page ${layout ?? ''}`}>
      <Heading Tag="h1" {...heading} />
      {children}
    </div>
  );
}

export function Card({ children, ...heading }: Headed): JSX.Element {
  return (
    <section class="card" aria-label={heading.title}>
      <Heading Tag="h2" {...heading} />
      {children}
    </section>
  );
}
