export { type Invoice, PaymentStore, type Price, paymentTables, walletPurpose } from './tables.ts';
export { readWalletUri, Wallet, type WalletAddress, WalletError } from './wallet.ts';
