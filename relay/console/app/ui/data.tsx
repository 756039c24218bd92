import type { ComponentChildren, JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { encode } from 'uqr';
import { isHex } from '../../../../schema/event.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { givenName, nameOf, shortKey } from '../client/profiles.ts';
import { Empty } from './page.tsx';

const PAGE = 100;

/** The first items of a long list, and the button that shows more. */
export function usePaged<Item>(items: readonly Item[]): [Item[], ComponentChildren] {
  const [count, setCount] = useState(PAGE);
  const more = items.length > count && (
    <button type="button" class="more" onClick={() => setCount(count + PAGE)}>
      Show more ({formatNumber(items.length - count)} left)
    </button>
  );
  return [items.slice(0, count), more];
}

export interface TableProps<Row> {
  rows: readonly Row[];
  /** Each heading with its cell. The heading `Actions` is only read aloud. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  /** For rows that have no `id`, and hold something that must stay with its row, such as a dialog. */
  keyOf?(row: Row): string | number;
  /** What it says when there are no rows, and under that, `hint`. */
  none?: string;
  hint?: string;
}

export function Table<Row>({ rows, columns, keyOf, none, hint }: TableProps<Row>): JSX.Element {
  const [shown, more] = usePaged(rows);
  if (rows.length === 0 && none) return <Empty title={none}>{hint}</Empty>;
  return (
    <>
      <table>
        <thead>
          <tr>
            {Object.keys(columns).map((name) => (
              <th key={name}>{name === 'Actions' ? <span class="unseen">{name}</span> : name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, at) => (
            <tr key={keyOf?.(row) ?? (row as { id?: string }).id ?? at}>
              {Object.entries(columns).map(([name, cell]) => (
                <td key={name} data-label={name}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </>
  );
}

export function Copy({ label, text }: { label: string; text: string }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const [said, say] = useState('Copy');
  const copy = async (): Promise<void> => {
    input.current?.select();
    try {
      await navigator.clipboard.writeText(text);
      say('Copied');
    } catch {
      // A page that is not on HTTPS has no clipboard.
      say('Selected');
    }
    setTimeout(say, 2000, 'Copy');
  };
  return (
    <div class="copy">
      <input ref={input} readOnly value={text} aria-label={label} />
      <button type="button" onClick={copy} aria-live="polite">
        {said}
      </button>
    </div>
  );
}

export function ExternalLink({ to, text = to }: { to: string; text?: string }): JSX.Element {
  return (
    <a href={to} target="_blank" rel="noreferrer">
      {text}
    </a>
  );
}

export function Qr({ text }: { text: string }): JSX.Element {
  const { size, data } = encode(text, { border: 3 });
  const path = data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : ''))).join('');
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label={`QR code of ${text}`}>
      <path d={path} />
    </svg>
  );
}

/** Pictures live at other origins, so a key gets a colour and an initial. */
export function Avatar({ of }: { of: string }): JSX.Element {
  return (
    <span class="avatar" aria-hidden="true" style={{ '--hue': String(Number.parseInt(of.slice(0, 4), 16) % 360) }}>
      {[...(givenName(of)?.trim() ?? '·')][0]}
    </span>
  );
}

/** Anyone can take any name, so the key is shown with it. What is no key, such as `operator`, is shown as it is. */
export function Person({ of }: { of: string }): JSX.Element {
  if (!isHex(of, 64)) return <span class="muted">{of}</span>;
  return (
    <span class="person" title={npubOf(of)}>
      <Avatar of={of} />
      <span>
        <bdi>{nameOf(of)}</bdi>
        {givenName(of) && <small>{shortKey(of)}</small>}
      </span>
    </span>
  );
}

/** `at` is an ISO date or Unix seconds. */
export function Time({ at, brief }: { at: string | number; brief?: boolean }): JSX.Element {
  const date = new Date(typeof at === 'number' ? at * 1000 : at);
  if (!date.toJSON()) return <span>{at}</span>;
  const today = brief && date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString(undefined, { dateStyle: today ? undefined : 'medium', timeStyle: 'short' });
  return <time dateTime={date.toJSON()}>{text}</time>;
}

export const formatNumber = (value: number): string => value.toLocaleString(undefined, { maximumFractionDigits: 1 });

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${formatNumber(count)} ${count === 1 ? one : many}`;

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${formatNumber(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 120) return `${formatNumber(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${formatNumber(seconds / 3600)} h`;
}
