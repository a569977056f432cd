-- A maintenance script for the sample config.
DELETE FROM tokens WHERE expires < '2019-03-01' LIMIT 1000;

UPDATE countries SET name = 'Czechia' WHERE code = 'CZ';

/*!mycat:dataNode=dn1*/ UPDATE wallets SET frozen = 1 WHERE user_id IN (4, 7);
