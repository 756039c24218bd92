import { BLOBS_DOWN, BlobStoreError } from '../../../schema/blobs.ts';
import { readEvent } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { readPubkey } from '../../../schema/keys.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { GitSession } from '../../../subsystems/git/index.ts';
import { isUnreachable } from '../../../subsystems/store/index.ts';
import { asUnauthorized, checkGitToken } from '../../core/access/credentials.ts';
import { UNAVAILABLE } from '../../core/access/refusals.ts';
import { Caller } from '../../core/http/caller.ts';
import type { RouteContext } from '../../core/http/slots.ts';
import type { ErrorReporter } from '../../runtime/metrics/error-reporter.ts';
import { BAD_NAME, isRepositoryName } from './announcement.ts';
import { findFor, openSession, type Repository } from './repository.ts';

/** Most git requests start a process, so each counts as this many. */
const REQUEST_COST = 10;
/** A push is a transaction and a signature of its own, as a command is. */
const PUSH_COST = 5;

/** Git before 2.46 can send only a name and a password, so the token may come as the password. */
function tokenIn(header: string): string | undefined {
  const [, scheme, value] = /^(Nostr|Basic)\s+(\S+)$/i.exec(header) ?? [];
  return scheme?.toLowerCase() === 'basic' ? Buffer.from(value, 'base64').toString().split(':')[1] : value;
}

/** One HTTP request to a repository, and who makes it. Its methods throw refusals. */
export class GitRequest extends Caller {
  readonly target: { readonly owner: string; readonly name: string };
  /** It came by the GRASP-01 path, where nobody is asked to sign in to a public community. */
  readonly grasp: boolean;
  readonly #root: string;
  readonly #errors: ErrorReporter;

  constructor(c: RouteContext, errors: ErrorReporter) {
    super(c);
    const { owner, repo } = c.req.param();
    this.#errors = errors;
    this.target = { owner: readPubkey(owner) ?? '', name: repo.replace(/\.git$/, '') };
    this.grasp = !new URL(c.req.url).pathname.startsWith('/git/');
    this.#root = `${this.origin.base}${this.grasp ? '' : '/git'}/${owner}/${repo}`;
  }

  /** Takes the token if there is one, and finds the repository if the caller may read it. */
  async enter(): Promise<Repository> {
    const { tenant, target } = this;
    if (!target.owner) throw invalid('an owner is a public key, in hex or as an npub');
    if (!isRepositoryName(target.name)) throw BAD_NAME;
    const header = this.header('authorization');
    // Checking a token costs a signature, so the address pays before the key is known.
    if (header !== undefined) {
      this.#spend('requests', 1);
      this.actAs(await this.#authenticate(header));
    }
    this.#spend('requests', REQUEST_COST);
    await tenant.confirmForRead();
    let found = await findFor(tenant, this.key, target);
    if (found instanceof Refusal) found = await tenant.confirm().then(() => findFor(tenant, this.key, target));
    if (found instanceof Refusal) throw found;
    return found;
  }

  spendOnPush(): void {
    this.#spend('events', PUSH_COST);
  }

  session(): Promise<GitSession> {
    return openSession(this.tenant, this.holder.client.name, this.holder.signal);
  }

  async withSession<Result>(work: (session: GitSession) => Promise<Result>): Promise<Result> {
    const session = await this.session();
    return work(session).finally(() => this.close(session));
  }

  /** Whatever fails here, the answer stands. */
  async close(session: GitSession): Promise<void> {
    await this.#errors.guard(session.close());
  }

  /** What the client is told of a failure. The operator hears of the unexpected ones. */
  explain(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (!this.holder.cancelled) this.#errors.report(error);
    if (error instanceof BlobStoreError) return BLOBS_DOWN;
    return isUnreachable(error) ? UNAVAILABLE : new Refusal('error', 'the relay failed, and its log says why');
  }

  #spend(resource: 'requests' | 'events', amount: number): void {
    const refusal = this.spend(resource, amount);
    if (refusal) throw refusal;
  }

  async #authenticate(header: string): Promise<string> {
    const event = readEvent(readJson(Buffer.from(tokenIn(header) ?? '', 'base64')));
    if (event instanceof Refusal)
      throw new Refusal('auth-required', 'the password must be a NIP-98 token, as git-credential-meridian makes');
    const refusal = checkGitToken(event, new URL(this.#root), this.tenant.view.community) ?? (await this.verify(event));
    if (refusal) throw asUnauthorized(refusal);
    return event.pubkey;
  }
}
