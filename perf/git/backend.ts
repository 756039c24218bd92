import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { pipeline } from 'node:stream/promises';

/** `git http-backend` on loopback, behind the least web server that can run a CGI program. */
export async function serveBackend(root: string, env: NodeJS.ProcessEnv): Promise<Server> {
  const server = createServer((request, response) => {
    const { pathname, search } = new URL(request.url ?? '', 'http://localhost');
    const child = spawn('git', ['http-backend'], {
      stdio: ['pipe', 'pipe', 'inherit'],
      env: {
        ...env,
        GIT_PROJECT_ROOT: root,
        GIT_HTTP_EXPORT_ALL: '1',
        PATH_INFO: pathname,
        QUERY_STRING: search.slice(1),
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
        HTTP_GIT_PROTOCOL: request.headers['git-protocol'] as string | undefined,
      },
    });
    async function* afterHeaders(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      let head = Buffer.alloc(0);
      for await (const chunk of chunks) {
        if (response.headersSent) {
          yield chunk;
          continue;
        }
        head = Buffer.concat([head, chunk]);
        const end = head.indexOf('\r\n\r\n');
        if (end === -1) continue;
        const lines = head.toString('latin1', 0, end).split('\r\n');
        response.writeHead(
          200,
          lines.flatMap((line) => line.split(': ')),
        );
        yield head.subarray(end + 4);
      }
    }
    Promise.all([pipeline(request, child.stdin), pipeline(child.stdout, afterHeaders, response)]).catch(() =>
      response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server;
}
