// MQTT's topic filters, as lists of levels (MQTT 5, section 4.7).

export type Levels = readonly string[];

export interface Subscription {
  readonly levels: Levels;
  readonly qos: 0 | 1;
}

const isWild = (level: string | undefined): boolean => level === '+' || level === '#';

/** A wildcard in the first level leaves out the broker's own topics, such as `$SYS`. */
const hides = (filter: Levels, other: Levels): boolean => isWild(filter[0]) && other[0].startsWith('$');

export function filterFault(filter: string): string | undefined {
  const levels = filter.split('/');
  if (filter === '') return 'a topic filter is needed. One that begins with # must be in quotes';
  if (/\p{Cc}/u.test(filter) || Buffer.byteLength(filter) > 65_535) return 'MQTT does not allow this text in a topic';
  if (levels[0] === '$share')
    return 'a shared subscription may redeliver to another feeder, which would store it again';
  if (levels.some((level) => !isWild(level) && /[+#]/.test(level))) return '+ and # must each fill a whole level';
  return levels.slice(0, -1).includes('#') ? '# must be the last level' : undefined;
}

/** Whether the filter matches a topic, or every topic that another filter matches. */
export function covers(filter: Levels, other: Levels): boolean {
  if (hides(filter, other)) return false;
  for (const [i, level] of filter.entries()) {
    if (level === '#') return true;
    if (i >= other.length || other[i] === '#' || (level !== '+' && level !== other[i])) return false;
  }
  return filter.length === other.length;
}

/** One filter for all that two match, if some topic matches both. */
function merged(a: Levels, b: Levels): Levels | undefined {
  if (hides(a, b) || hides(b, a)) return undefined;
  const levels: string[] = [];
  for (let i = 0; i < Math.max(a.length, b.length); i++) {
    if (a[i] === '#' || b[i] === '#') return [...levels, '#'];
    if (i >= a.length || i >= b.length || (a[i] !== b[i] && a[i] !== '+' && b[i] !== '+')) return undefined;
    levels.push(a[i] === b[i] ? a[i] : '+');
  }
  return levels;
}

/**
 * Subscriptions that match all that these do, and no topic twice. A broker may send a copy of a message for each
 * subscription that it matches, and nothing tells such copies from equal readings.
 */
export function withoutOverlap(wanted: readonly Subscription[]): Subscription[] {
  const apart: Subscription[] = [];
  for (let { levels, qos } of wanted) {
    for (let i = 0; i < apart.length; i++) {
      const both = merged(apart[i].levels, levels);
      if (!both) continue;
      levels = both;
      qos = apart.splice(i, 1)[0].qos || qos;
      // The wider filter may now meet one that has been passed.
      i = -1;
    }
    apart.push({ levels, qos });
  }
  return apart;
}
