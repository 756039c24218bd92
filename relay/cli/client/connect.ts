import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Client } from '../../client/client.ts';
import { asError, Refused, UNREACHABLE } from '../../client/refused.ts';
import { communityUrl, signerFor, userKey } from './account.ts';
import { printable } from './shown.ts';

interface Options {
  readonly url?: string;
  readonly key?: string;
  /** It waits for a relay that is away. Any other command gives up. */
  readonly lasting?: boolean;
}

function failureOf(thrown: unknown, url: string, keyless: boolean): Failure {
  const error = asError(thrown);
  if (error instanceof Failure) return error;
  if (error === UNREACHABLE) return new Failure(EXIT.tryLater, `${url} cannot be reached. Is MERIDIAN_URL right?`);
  if (error instanceof TypeError) throw error;
  if (keyless && (error.message === 'Sign in first.' || (error instanceof Refused && error.prefix === 'auth-required')))
    return new Failure(EXIT.config, 'This needs a key. Set NOSTR_SECRET_KEY, or run: meridian chat join LINK');
  const passing = error instanceof Refused && error.retryMs !== undefined;
  return new Failure(passing ? EXIT.tryLater : EXIT.failed, printable(error.message));
}

/** Runs a command's work with a client, closes that, and turns what went wrong into words and an exit status. */
export async function withClient<Result>(
  work: (client: Client) => Promise<Result>,
  options: Options = {},
): Promise<Result> {
  const { url = communityUrl(), key = userKey(), lasting } = options;
  const { Client } = await import('../../client/client.ts');
  let signer: Awaited<ReturnType<typeof signerFor>> | undefined;
  let client: Client | undefined;
  let told = false;
  try {
    signer = key === undefined ? undefined : await signerFor(key);
    return await new Promise<Result>((resolve, reject) => {
      const onProblem = (problem?: Error): void => {
        if (problem && !lasting) reject(problem);
        else if (problem && !told) console.error(`${url}: ${printable(problem.message)} Trying again.`);
        told = problem !== undefined;
      };
      client = new Client({ url, signer, onProblem, trustClock: !lasting });
      work(client).then(resolve, reject);
    });
  } catch (error) {
    throw failureOf(error, url, key === undefined);
  } finally {
    client?.close();
    signer?.close?.();
  }
}
