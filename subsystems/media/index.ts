export { describe, strip } from './describe.ts';
export { Spool, type SpoolFault } from './spool.ts';
export { mediaTables } from './tables.ts';
export { declaredType, isRaster, presentation, THUMBNAIL_TYPE } from './types.ts';
export { collectUnowned, type NewUpload, type Obstacle, type Quotas, UploadStore } from './uploads.ts';
