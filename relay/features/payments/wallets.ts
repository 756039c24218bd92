import { Wallet, type WalletAddress, walletPurpose } from '../../../subsystems/payments/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { openSocket } from '../../runtime/outgoing/socket.ts';
import { seal, unseal } from '../../runtime/seal.ts';
import type { Settings } from '../../runtime/settings.ts';

const SOCKET = { timeoutMs: 5000, maxBytes: 128 * 1024 };

type Community = Pick<CommunityAccess, 'view'>;

export const sealWallet = (secret: Buffer, { view }: Community, address: WalletAddress): Buffer =>
  seal(secret, Buffer.from(JSON.stringify(address)), walletPurpose(view.community.self));

export const unsealWallet = (secret: Buffer, { view }: Community, sealed: Buffer): WalletAddress =>
  JSON.parse(unseal(secret, sealed, walletPurpose(view.community.self)).toString());

export const openWallet = (address: WalletAddress, { outgoingAllow }: Settings): Promise<Wallet> =>
  Wallet.open(address, (url) => openSocket(url, outgoingAllow, SOCKET));

export async function withWallet<T>(
  address: WalletAddress,
  settings: Settings,
  work: (wallet: Wallet) => Promise<T>,
): Promise<T> {
  const wallet = await openWallet(address, settings);
  return work(wallet).finally(() => wallet.close());
}
