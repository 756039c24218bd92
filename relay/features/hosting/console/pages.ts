import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Hosted } from './manage.tsx';
import { Names } from './names.tsx';
import { offer } from './offers.ts';
import { Returned } from './oidc.tsx';
import { Register } from './register.tsx';
import { StaffSettings, StaffSignIn } from './staff.tsx';
import { Welcome } from './welcome.tsx';

export const pages: Pages = {
  names: { view: Names, needs: 'write', label: 'Names' },
  staff: { view: StaffSignIn, label: 'Staff sign-in', offered: () => offer().issuer !== undefined },
  sso: { view: StaffSettings, needs: 'own', label: 'Single sign-on' },
  hosting: { view: Hosted, needs: 'own', label: 'Hosting', offered: () => offer().hosting !== undefined },
  register: { view: Register, bare: true },
  welcome: { view: Welcome },
  oidc: { view: Returned, bare: true },
};
