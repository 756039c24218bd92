export { type Invoice, PaymentStore, type Price, paymentTables, walletPurpose } from './tables.ts';
export { type Dial, readWalletUri, Wallet, type WalletAddress, WalletError } from './wallet.ts';
