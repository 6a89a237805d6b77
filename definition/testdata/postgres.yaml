# Tailrace has no use for these properties: max.batch.size, tasks.max, transforms.old.type
# Secrets are left out: set DATABASE_PASSWORD, MASK_SALT
version: 1
name: shop-connector-446fa26d
from: postgres://cdc:${env:DATABASE_PASSWORD}@db.example:5433/shop?sslmode=require
format: debezium
with:
  topic.prefix: shop
  table.include.list: public\.orders,public\.größen
  skipped.operations: t
  column.mask.hash.v2.SHA-256.with.salt.${env:MASK_SALT}: public.orders.email
  tombstones.on.delete: false
  include.schema.changes: false
  key.converter: string
  value.converter.schemas.enable: false
  transforms: unwrap
  transforms.unwrap.add.fields.prefix: ""
  transforms.unwrap.type: io.debezium.transforms.ExtractNewRecordState
  connector.name: shop connector
  slot.name: shop_slot
  connector.publication: dbz_publication
