import { CLIENTS, TRANSFERS } from '../../core/admission/rule.ts';
import type { RuleProcess } from '../../core/admission/verified-rule.ts';
import type { Feature } from '../../core/feature.ts';
import { attached } from '../../runtime/attached.ts';
import { checkPlugin } from './doctor.ts';
import { nameOf, Plugin } from './plugin.ts';

const pluginOf = attached(
  ({ settings: { writePolicy: options }, log }: RuleProcess) =>
    options && new Plugin(options, (level, text) => log[level](`${nameOf(options)} ${text}.`)),
);

export const writePolicy: Feature = {
  name: 'write-policy',
  verifiedRule(access, process) {
    const plugin = pluginOf(process);
    return (
      plugin && {
        sources: [...CLIENTS, ...TRANSFERS],
        check: (batch) =>
          plugin.ask(
            batch.map(({ arrival }) => arrival),
            access.view.community.hosts[0],
          ),
      }
    );
  },
  doctor: checkPlugin,
  close: (pod) => void pluginOf(pod)?.close(),
};
