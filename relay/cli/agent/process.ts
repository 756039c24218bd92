import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { Readable, Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { LRUCache } from 'lru-cache';
import { VERSION } from '../../runtime/version.ts';

export interface TurnHandlers {
  update(update: acp.SessionUpdate): void;
  permit(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionOutcome>;
}

export interface Session {
  readonly id: string;
  /** The number of the last message that it was given, or 0. */
  seen: number;
}

/** More than can be in a turn at once. A conversation that has lost its session gets a new one, with its history. */
const MOST_SESSIONS = 100;
/** How long an agent has to end a cancelled turn, or to exit. */
const GRACE_MS = 5000;

/** One run of an ACP agent, with its sessions. It is offered neither this machine's files nor a terminal. */
export class AgentProcess {
  /** Rejects if the command cannot be run or does not speak ACP. */
  readonly ready: Promise<unknown>;
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #connection: acp.ClientConnection;
  readonly #mcpServers: acp.McpServer[];
  readonly #turns = new Map<string, TurnHandlers>();
  readonly #sessions = new LRUCache<string, Session>({ max: MOST_SESSIONS, dispose: ({ id }) => this.#close(id) });
  #closesSessions = false;

  constructor([program, ...args]: readonly string[], mcpServers: acp.McpServer[]) {
    const { NOSTR_SECRET_KEY: _, ...env } = process.env;
    const child = spawn(program, args, { env, stdio: ['pipe', 'pipe', 'inherit'] });
    this.#child = child;
    this.#mcpServers = mcpServers;
    this.#connection = acp
      .client({ name: 'meridian' })
      .onNotification('session/update', ({ params }) => this.#turns.get(params.sessionId)?.update(params.update))
      .onRequest('session/request_permission', async ({ params }) => ({
        outcome: (await this.#turns.get(params.sessionId)?.permit(params)) ?? { outcome: 'cancelled' },
      }))
      .connect(
        acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
      );
    child.on('error', (error) => this.#connection.close(error));
    // Its own children may keep its output open.
    child.on('exit', () => setTimeout(() => this.#connection.close(), GRACE_MS).unref());
    this.ready = this.#initialize();
  }

  get ended(): boolean {
    return this.#connection.signal.aborted;
  }

  async session(conversation: string): Promise<Session> {
    await this.ready;
    let session = this.#sessions.get(conversation);
    if (!session) {
      const terms = { cwd: process.cwd(), mcpServers: this.#mcpServers };
      session = {
        id: (await this.#connection.agent.request<acp.NewSessionResponse>('session/new', terms)).sessionId,
        seen: 0,
      };
      this.#sessions.set(conversation, session);
    }
    return session;
  }

  forget(conversation: string): void {
    this.#sessions.delete(conversation);
  }

  async prompt(
    { id: sessionId }: Session,
    texts: string[],
    handlers: TurnHandlers,
    signal: AbortSignal,
  ): Promise<acp.StopReason> {
    const { agent } = this.#connection;
    const cancel = (): void => void agent.notify('session/cancel', { sessionId }).catch(() => undefined);
    if (signal.aborted) return 'cancelled';
    signal.addEventListener('abort', cancel);
    this.#turns.set(sessionId, handlers);
    try {
      const prompt = texts.map((text) => ({ type: 'text', text }) as const);
      const { stopReason } = await agent.request<acp.PromptResponse>('session/prompt', { sessionId, prompt });
      // Updates that came just before the answer may still be on their way to the handler.
      await setImmediate();
      return stopReason;
    } finally {
      signal.removeEventListener('abort', cancel);
      this.#turns.delete(sessionId);
    }
  }

  stop(): void {
    this.#connection.close();
    this.#child.stdin.destroy();
    this.#child.kill();
    setTimeout(() => this.#child.kill('SIGKILL'), GRACE_MS).unref();
  }

  async #initialize(): Promise<void> {
    const hello = { protocolVersion: acp.PROTOCOL_VERSION, clientInfo: { name: 'meridian', version: VERSION } };
    const { protocolVersion, agentCapabilities } = await this.#connection.agent.request<acp.InitializeResponse>(
      'initialize',
      hello,
    );
    if (protocolVersion !== acp.PROTOCOL_VERSION) throw new Error(`it speaks version ${protocolVersion} of ACP`);
    this.#closesSessions = Boolean(agentCapabilities?.sessionCapabilities?.close);
  }

  #close(sessionId: string): void {
    if (this.#closesSessions) this.#connection.agent.request('session/close', { sessionId }).catch(() => undefined);
  }
}
