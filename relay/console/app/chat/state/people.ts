import { useRef } from 'preact/hooks';
import { useLoad } from '../../client/load.ts';
import { findPeople, fold, type Named } from '../../client/people.ts';

/** The people whom a text may mean. Until the relay has answered, the last answer is narrowed, so a quick Enter still picks. */
export function usePeople(text: string | undefined, channel?: string): Named[] {
  const last = useRef<Named[]>([]);
  const found = useLoad(async () => (text === undefined ? [] : findPeople(text, channel)), [text]).value;
  if (found) last.current = found;
  if (text === undefined) return [];
  return found ?? last.current.filter(({ name }) => ` ${fold(name)}`.includes(` ${fold(text)}`));
}
