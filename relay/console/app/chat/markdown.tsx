import { signal } from '@preact/signals';
import type { Token } from 'markdown-it';
import { type ComponentChildren, h, type JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { npubOf, readPubkey } from '../../../../schema/keys.ts';
import { MENTION } from '../../../client/compose.ts';
import { nameOf } from '../client/profiles.ts';
import { me } from '../client/session.ts';
import { Quiet } from '../ui/forms.tsx';

/** More than this is shown on request. */
const MOST_LINES = 40;
const LONGEST_SHOWN = 4000;
const MENTIONS = new RegExp(`(${MENTION.source})`);

const parser = signal<typeof import('./markdown-parser.ts')>();

/** Until the parser has come, text is shown as it was typed. */
export function loadMarkdown(): void {
  if (parser.peek()) return;
  import('./markdown-parser.ts').then(
    (loaded) => (parser.value = loaded),
    () => undefined,
  );
}

function Mention({ of }: { of: string }): JSX.Element {
  return (
    <bdi class={`mention ${of === me.value ? 'mine' : ''}`} title={npubOf(of)}>
      @{nameOf(of)}
    </bdi>
  );
}

function withMentions(text: string): ComponentChildren {
  return text.split(MENTIONS).map((part, at) => {
    const key = at % 2 === 1 && readPubkey(part);
    return key ? <Mention key={at} of={key} /> : part;
  });
}

function leafOf({ type, content, children }: Token): ComponentChildren {
  if (type === 'inline') return nodesOf(children ?? []);
  if (type === 'code_inline') return <code>{content}</code>;
  if (type === 'fence') return <pre dir="ltr">{content.replace(/\n$/, '')}</pre>;
  if (type === 'softbreak' || type === 'hardbreak') return <br />;
  return type === 'hr' ? <hr /> : withMentions(content);
}

function branchOf(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.type === 'heading_open') return h('p', { class: 'title' }, children);
  if (token.tag === 'ol') return h('ol', { start: Number(token.attrGet('start') ?? 1) }, children);
  if (token.tag !== 'a') return h(token.tag, {}, children);
  const href = String(token.attrGet('href'));
  const outside = !href.startsWith(`${location.origin}/#/`) && { target: '_blank', rel: 'noreferrer' };
  return h('a', { href, title: href, ...outside }, children);
}

/** The parser's tokens become elements directly, so no text is ever read as HTML. */
function nodesOf(tokens: readonly Token[]): ComponentChildren[] {
  const open: Token[] = [];
  const levels: ComponentChildren[][] = [[]];
  for (const token of tokens) {
    if (token.nesting === 1) {
      open.push(token);
      levels.push([]);
    } else {
      const node = token.nesting === 0 ? leafOf(token) : branchOf(open.pop() as Token, levels.pop() ?? []);
      levels.at(-1)?.push(node);
    }
  }
  return levels[0];
}

export function Markdown({ text }: { text: string }): JSX.Element {
  const [whole, setWhole] = useState(false);
  const shown = whole ? text : text.slice(0, LONGEST_SHOWN).split('\n', MOST_LINES).join('\n');
  const loaded = parser.value;
  const nodes = useMemo(() => {
    loadMarkdown();
    return loaded ? nodesOf(loaded.parse(shown)) : <p class="typed">{withMentions(shown)}</p>;
  }, [shown, loaded]);
  return (
    <div class="text" dir="auto">
      {nodes}
      {shown.length < text.length && <Quiet onClick={() => setWhole(true)}>Show the whole message</Quiet>}
    </div>
  );
}
