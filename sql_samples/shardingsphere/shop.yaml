# A small config for the examples in docs/shardingsphere.md.
databaseName: shop
dataSources:
  ds_0:
    url: jdbc:mysql://db0.example.com:3306/shop_0
  ds_1:
    url: jdbc:mysql://db1.example.com:3306/shop_1
rules:
- !SHARDING
  tables:
    orders:
      actualDataNodes: ds_${0..1}.orders_${0..2}
      tableStrategy:
        standard: {shardingColumn: order_id, shardingAlgorithmName: orders_table}
    items:
      actualDataNodes: ds_${0..1}.items_${0..2}
      tableStrategy:
        standard: {shardingColumn: order_id, shardingAlgorithmName: items_table}
  autoTables:
    ledger:
      shardingStrategy:
        standard: {shardingColumn: id, shardingAlgorithmName: by_ten}
    visits:
      shardingStrategy:
        standard: {shardingColumn: id, shardingAlgorithmName: hashed}
    sessions:
      shardingStrategy:
        standard: {shardingColumn: token, shardingAlgorithmName: hashed}
  defaultDatabaseStrategy:
    standard: {shardingColumn: user_id, shardingAlgorithmName: by_user}
  bindingTables:
  - orders,items
  shardingAlgorithms:
    by_user:
      type: INLINE
      props:
        algorithm-expression: ds_${user_id % 2}
    orders_table:
      type: INLINE
      props:
        algorithm-expression: orders_${order_id % 3}
    items_table:
      type: INLINE
      props:
        algorithm-expression: items_${order_id % 3}
    by_ten:
      type: VOLUME_RANGE
      props: {range-lower: 0, range-upper: 30, sharding-volume: 10}
    hashed:
      type: HASH_MOD
      props: {sharding-count: 7}
- !BROADCAST
  tables: [regions]
- !SINGLE
  tables: [ds_0.notes]
