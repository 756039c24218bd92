import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { information } from '../client/community.ts';
import type { Parent } from './states.tsx';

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
