import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { channels, labelOf, myRoleIn, othersIn } from '../client/channels.ts';
import { fold } from '../client/people.ts';
import { nameOf, shortKey } from '../client/profiles.ts';
import { go, href } from '../client/router.ts';
import { me } from '../client/session.ts';
import { useAction } from '../ui/forms.tsx';
import { Problem } from '../ui/page.tsx';
import { type Choice, useChoices } from './choices.tsx';
import { Icon, type IconName } from './icons.tsx';
import { ChannelLabel, Count, Face, stepChannel } from './navigation.tsx';
import { openDirect } from './state/direct.ts';
import { usePeople } from './state/people.ts';
import { lastActiveOf, unread } from './state/unread.ts';

/** The labels of the pages that the reader may open, by name. */
type Pages = readonly (readonly [name: string, label: string])[];

const MOST_CHANNELS = 8;

/** How well a name fits: as a whole, by its start, by that of a word, anywhere, or with 0, not at all. */
function fitOf(name: string, wanted: string): number {
  const text = fold(name);
  const words = ` ${text.replace(/[^\p{L}\p{N}]+/gu, ' ')}`;
  return (
    [text.includes(wanted), words.includes(` ${wanted}`), text.startsWith(wanted), text === wanted].lastIndexOf(true) +
    1
  );
}

function Finder({ pages, close }: { pages: Pages; close(): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [text, setText] = useState('');
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const wanted = fold(text.replace(/^[#@]/, ''));
  const people = usePeople(wanted && me.value ? wanted : undefined);
  const visit = (to: string) => (): void => {
    dialog.current?.close();
    go(to);
  };
  const found = (channels.value.value ?? [])
    .map((channel) => {
      const { id, archived } = channel;
      const fit = fitOf(labelOf(channel), wanted);
      const weight = 8 * fit + 4 * Number(!archived) + 2 * Number(unread.value.has(id)) + Number(!!myRoleIn(id));
      return { channel, weight: fit && weight };
    })
    .filter(({ weight }) => weight > 0)
    .sort((a, b) => b.weight - a.weight || lastActiveOf(b.channel.id) - lastActiveOf(a.channel.id))
    .slice(0, MOST_CHANNELS)
    .map(({ channel }) => channel);
  const known = new Set([me.value, ...found.filter(({ direct }) => direct).map((channel) => othersIn(channel).join())]);
  const plain = (icon: IconName, label: string, to: string): Choice => ({
    key: to,
    label: [<Icon key="icon" of={icon} />, label],
    pick: visit(to),
  });
  const all: Choice[] = [
    ...found.map((channel) => ({
      key: `channel ${channel.id}`,
      label: (
        <>
          <ChannelLabel channel={channel} />
          <Count of={unread.value.get(channel.id)?.count ?? 0} urgent={channel.direct} />
        </>
      ),
      pick: visit(href(['channels', channel.id])),
    })),
    ...people
      .filter(({ key }) => !known.has(key))
      .map(({ key }) => ({
        key,
        label: (
          <>
            <Face of={key} />
            <bdi>{nameOf(key)}</bdi>
            <small>{shortKey(key)}</small>
          </>
        ),
        pick: () => action.run(() => openDirect([key]).then(() => dialog.current?.close())),
      })),
    ...pages
      .filter(([, label]) => wanted && fitOf(label, wanted) > 1)
      .map(([name, label]) => plain('next', label, href([name]))),
    ...(wanted && pages.some(([name]) => name === 'search')
      ? [plain('search', `Search messages for “${text.trim()}”`, href(['search'], { q: text.trim() }))]
      : []),
  ];
  const choices = useChoices('Places', all, wanted);
  const label = 'Go to a channel, a person or a page';
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: a click outside closes it, as Escape does by itself.
    <dialog
      ref={dialog}
      class="switcher"
      aria-label="Quick switcher"
      onClose={close}
      onClick={({ target }) => target === dialog.current && dialog.current?.close()}
    >
      <input
        type="text"
        role="combobox"
        aria-expanded={all.length > 0}
        aria-label={label}
        placeholder={label}
        autocomplete="off"
        {...choices.aria}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onKeyDown={choices.pressed}
      />
      {action.error && <Problem error={action.error} />}
      {choices.list}
    </dialog>
  );
}

/** The button of the quick switcher. It also takes Ctrl+K or ⌘K, and Alt with the arrows, on every page. */
export function Switcher({ pages }: { pages: Pages }): JSX.Element {
  const [open, setOpen] = useState(false);
  useEffect(() => {
    const pressed = (event: KeyboardEvent): void => {
      const step = event.altKey && { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step && !((event.ctrlKey || event.metaKey) && event.key === 'k')) return;
      event.preventDefault();
      if (step) stepChannel(step, event.shiftKey);
      else setOpen(true);
    };
    addEventListener('keydown', pressed);
    return () => removeEventListener('keydown', pressed);
  }, []);
  return (
    <>
      <button type="button" class="finder" aria-keyshortcuts="Control+K Meta+K" onClick={() => setOpen(true)}>
        <Icon of="search" />
        <span>Go to…</span>
        <kbd>{/Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘K' : 'Ctrl K'}</kbd>
      </button>
      {open && <Finder pages={pages} close={() => setOpen(false)} />}
    </>
  );
}
