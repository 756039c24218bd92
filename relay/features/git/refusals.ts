import { errorPacket } from '../../../subsystems/git/index.ts';

async function causeOf(response: Response): Promise<string> {
  const text = await response.text();
  return response.headers.get('content-type')?.includes('json') ? JSON.parse(text).error : text.trim();
}

/**
 * A refusal in the form in which git prints it, whoever made it: plain text for the list of refs, and an error of git's
 * own protocol for a POST, of whose failure git shows only the status. Other clients' refusals stay as they are.
 */
export async function showRefusalToGit(request: Request, response: Response): Promise<Response> {
  const service = /^application\/x-git-([a-z-]+)-request$/.exec(request.headers.get('content-type') ?? '')?.[1];
  // That is how git learns to ask for a password.
  const challenges = response.status === 401 && !request.headers.has('authorization');
  const headers = new Headers(response.headers);
  headers.delete('content-length');
  if (service && !challenges) {
    headers.set('content-type', `application/x-git-${service}-result`);
    return new Response(errorPacket({ message: await causeOf(response) }), { headers });
  }
  if (!request.url.includes('/info/refs?service=git-')) return response;
  headers.set('content-type', 'text/plain; charset=utf-8');
  return new Response(`${await causeOf(response)}\n`, { status: response.status, headers });
}
