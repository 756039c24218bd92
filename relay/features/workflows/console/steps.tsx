import type { JSX } from 'preact';
import { Status } from '../../../console/app/ui/page.tsx';
import type { DryRunStep } from '../dry-run.ts';

type Step = Omit<DryRunStep['steps'][number], 'status'> & { status: string };

const MADE_UP_ID = '0'.repeat(64);

export function Steps({ steps }: { steps: readonly Step[] }): JSX.Element {
  return (
    <ol class="steps">
      {steps.map(({ id, status, error, effect }) => (
        <li key={id}>
          <code>{id}</code> <Status of={status} />
          {error && <p class="failure">{error}</p>}
          {effect && (
            <pre>
              {Object.entries(effect)
                .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
                .join('\n')
                .replaceAll(MADE_UP_ID, '(an event of this dry run)')}
            </pre>
          )}
        </li>
      ))}
    </ol>
  );
}
