import { Fragment, type JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { nameIn } from '../../../console/app/client/channels.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { Time, usePaged } from '../../../console/app/ui/data.tsx';
import { Empty } from '../../../console/app/ui/states.tsx';
import type { ShownGrant } from '../explain.ts';
import { type Span, tracksOf } from './spans.ts';

interface Props {
  grants: ShownGrant[];
  /** The date that was asked about, in milliseconds. */
  marked: number | undefined;
  whyOf(key: string): string;
}

function describe({ grant, from, to }: Span): string {
  const end = Number.isFinite(to) ? ` to ${new Date(to).toLocaleString()}` : '';
  return `${grant.role} from ${new Date(from).toLocaleString()}${end}`;
}

export function TimeLine({ grants, marked, whyOf }: Props): JSX.Element {
  const [tracks, more] = usePaged(useMemo(() => tracksOf(grants), [grants]));
  if (tracks.length === 0) return <Empty title="No grants yet" />;
  const now = Date.now();
  const moments = tracks.flatMap(({ spans }) => spans.flatMap(({ from, to }) => [from, to])).filter(Number.isFinite);
  const first = Math.min(...moments, marked ?? now);
  const last = first + (Math.max(...moments, marked ?? now, now) - first) * 1.15;
  const at = (time: number): number => (100 * (Math.min(time, last) - first)) / (last - first);
  return (
    <div class="lanes" style={{ '--mark': `${at(marked ?? now)}%` }}>
      <span />
      <footer>
        <Time at={first / 1000} />
        <Time at={last / 1000} />
      </footer>
      {tracks.map(({ subject, channel, spans }) => (
        <Fragment key={`${subject} ${channel}`}>
          <span>
            <a href={whyOf(subject)}>{nameOf(subject)}</a> <small>{channel && nameIn(channel)}</small>
          </span>
          <div class="lane">
            {spans.map((span) => (
              <span
                key={span.grant.row}
                role="img"
                aria-label={describe(span)}
                title={describe(span)}
                data-role={span.grant.role}
                style={{ left: `${at(span.from)}%`, width: `${at(span.to) - at(span.from)}%` }}
              >
                {span.grant.role}
              </span>
            ))}
          </div>
        </Fragment>
      ))}
      {more}
    </div>
  );
}
