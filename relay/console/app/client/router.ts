import { signal } from '@preact/signals';
import { unlessThrown } from '../../../../schema/errors.ts';

type Query = Record<string, string | undefined>;

export function href(parts: readonly string[], query: Query = {}): string {
  const search = String(
    new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1])),
  );
  return `#/${parts.map(encodeURIComponent).join('/')}${search && `?${search}`}`;
}

/** Where the user is in the console. It is kept in the fragment, so the relay serves one page and never logs a code. */
function readRoute() {
  const [path, ...search] = location.hash.slice(2).split('?');
  const query = new URLSearchParams(search.join('?'));
  const [page, ...args] = unlessThrown(() => path.split('/').map(decodeURIComponent)) ?? [path];
  return { page, args, query };
}

// The relay's invite links have their code in the query.
const invite = new URLSearchParams(location.search).get('invite');
if (invite) history.replaceState(null, '', `/${href(['invite', invite])}`);

export const route = signal(readRoute());
addEventListener('hashchange', () => {
  route.value = readRoute();
});

export function go(to: string): void {
  location.hash = to;
}

/** Leaves the current page out of the history. */
export function redirect(to: string): void {
  location.replace(to);
}
