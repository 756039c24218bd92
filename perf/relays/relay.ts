import { listenersOn } from './processes.ts';

/** A relay under test: where to connect, and which processes to charge. */
export interface Relay {
  name: string;
  /** One for each pod. */
  urls: URL[];
  /** Where the writes that arrive during queries go, if not to the pod that answers. */
  otherPod?: URL[];
  transport: string;
  /** The relay's own processes. Its memory is theirs, and its CPU time is theirs and their descendants'. */
  pids: number[];
  /** The processes of its bus, whose CPU time is its own too. */
  busPids?: number[];
  /** The addresses of so many open communities. A relay without this takes them as one. */
  communities?(count: number): Promise<URL[]>;
  /** Whether it has work left that it has put off. Without this, a relay at rest has none. */
  isBehind?(): Promise<boolean>;
  /** Whether it has served nothing yet, and so has no freed memory in which to hide new connections. */
  fresh: boolean;
  stop(): Promise<void>;
}

/** The last part of `software` in its NIP-11 document, which a relay need not have. */
async function softwareOf(url: URL): Promise<string | undefined> {
  const response = await fetch(url.href.replace(/^ws/, 'http'), {
    headers: { accept: 'application/nostr+json' },
    signal: AbortSignal.timeout(10_000),
  }).catch((cause) => {
    throw new Error(`no relay answers at ${url}`, { cause });
  });
  const info = (await response.json().catch(() => undefined)) as { software?: string } | undefined;
  return /([\w-]+)(\.git)?$/.exec(info?.software ?? '')?.[1];
}

/** A relay that someone else started, and that is left running. */
export async function runningRelay(url: URL, pids?: number[]): Promise<Relay> {
  const port = Number(url.port || 80);
  const local = /^(127\.|localhost$|\[::1\]$)/.test(url.hostname);
  return {
    name: `${(await softwareOf(url)) ?? url.hostname}:${port}`,
    urls: [url],
    transport: 'not reported',
    pids: pids ?? (local ? listenersOn(port) : []),
    fresh: false,
    stop: async () => {},
  };
}
