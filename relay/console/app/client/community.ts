import { batch, computed, signal } from '@preact/signals';
import type { Mode } from '../../../../schema/community.ts';
import { type Capability, COMMUNITY, definitionOf } from '../../../../schema/grants.ts';
import type { Information } from '../../../client/http.ts';
import type { Topic } from '../../changes.ts';
import { client, connectionProblem, manage, Refused, type Result, request } from './http.ts';
import { go } from './router.ts';
import { me } from './session.ts';

export const information = signal<Information>();
/** Where the signed-in key stands. It only chooses what is shown: the relay decides every request. */
export const standing = signal<Result<'mystanding'>>();
/** Its rows that are in force. */
export const myGrants = computed(() => standing.value?.grants ?? []);
/** It rises whenever the relay says that something which a method lists has changed. */
export const revision = signal(0);

export const mode = computed((): Mode => {
  const { auth_required, restricted_writes } = information.value?.limitation ?? {};
  return auth_required ? 'members' : restricted_writes ? 'curated' : 'open';
});
export const myRole = computed(() => {
  const own = myGrants.value.find(({ channel, role }) => channel === null && definitionOf(COMMUNITY, role));
  return own?.role ?? (mode.value === 'members' && myGrants.value.length > 0 ? 'guest' : undefined);
});
export const mayEnter = computed(
  () => !standing.value?.ban && (mode.value !== 'members' || myRole.value !== undefined),
);

export function may(capability: Capability): boolean {
  return definitionOf(COMMUNITY, myRole.value)?.capabilities.includes(capability) === true;
}

let [asked, shown] = [0, 0];
let watching = false;

/** Asks again what the community is, and what the signed-in key is in it. From the first call on, the relay keeps both current. */
export async function refresh(): Promise<true> {
  const [key, turn] = [me.peek(), ++asked];
  if (!watching) watch();
  const about = await fetchInformation();
  information.value ??= about;
  const own = key ? await manage('mystanding') : undefined;
  // Answers may overtake each other.
  if (turn < shown || key !== me.peek()) return true;
  shown = turn;
  batch(() => {
    information.value = about;
    if (JSON.stringify(own) !== JSON.stringify(standing.peek())) standing.value = own;
  });
  return true;
}

const fetchInformation = (): Promise<Information> =>
  request<Information>('/info', { cache: 'no-store' }).catch(leaveIfClosed);

/** It goes by the relay's own words, since a proxy may answer 404 while the relay restarts. */
function leaveIfClosed(error: unknown): never {
  if (error instanceof Refused && /^no community has this host$|is suspended$/.test(error.said)) go('#/closed');
  throw error;
}

function changed(topics: readonly Topic[]): void {
  // A failure shows as a lost connection, and the next connection asks again.
  if (topics.includes('standing')) refresh().catch(() => undefined);
  // That spares everyone's signer a question.
  else if (topics.includes('settings'))
    fetchInformation().then(
      (about) => (information.value = about),
      () => undefined,
    );
  revision.value++;
}

function watch(): void {
  watching = true;
  let before: { key?: string } | undefined;
  client.listen({
    began() {
      client.write('WATCH');
      if (before && before.key === me.peek()) changed(['standing']);
      before = { key: me.peek() };
    },
    message: ([verb, ...topics]) => verb === 'CHANGED' && changed(topics as Topic[]),
  });
  // A community that is closed ends its connections, and takes no new ones.
  connectionProblem.subscribe((problem) => {
    if (problem) fetchInformation().catch(() => undefined);
  });
}

me.subscribe(() => {
  standing.value = undefined;
});
