import { PURPOSES } from '../../../schema/sealed.ts';
import type { Secrets, WorkflowStore } from '../../../subsystems/workflow/index.ts';
import { seal, unseal } from '../../runtime/seal.ts';

export function sealSecret(key: Buffer, workflow: number, name: string, value: string): Buffer {
  return seal(key, Buffer.from(value), PURPOSES.workflowSecret(workflow, name));
}

export async function openSecrets(
  key: Buffer,
  workflows: Pick<WorkflowStore, 'secrets'>,
  workflow: number,
): Promise<Secrets> {
  const rows = await workflows.secrets(workflow);
  return new Map(
    rows.map(({ name, sealed }) => [name, unseal(key, sealed, PURPOSES.workflowSecret(workflow, name)).toString()]),
  );
}
