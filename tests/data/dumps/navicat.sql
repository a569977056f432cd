/*
 Navicat Premium Data Transfer

 Written for these tests, in the layout of that tool's exports.
 Source Server Version : 80030 (8.0.30)
*/

SET NAMES utf8mb4;
SET FOREIGN_KEY_CHECKS = 0;

DROP TABLE IF EXISTS `orders`;
CREATE TABLE `orders`  (
  `id` int NOT NULL AUTO_INCREMENT,
  `user_id` int NOT NULL,
  `total` int NULL DEFAULT NULL,
  PRIMARY KEY (`id`) USING BTREE,
  CONSTRAINT `buyer` FOREIGN KEY (`user_id`) REFERENCES `users` (`id`) ON DELETE CASCADE ON UPDATE RESTRICT
) ENGINE = InnoDB AUTO_INCREMENT = 3 CHARACTER SET = utf8mb4 ROW_FORMAT = Dynamic;

BEGIN;
INSERT INTO `orders` VALUES ('1', '1', '5');
INSERT INTO `orders` VALUES ('2', '2', '7');
COMMIT;

DROP TABLE IF EXISTS `users`;
CREATE TABLE `users`  (
  `id` int NOT NULL,
  PRIMARY KEY (`id`) USING BTREE
) ENGINE = InnoDB;

INSERT INTO `users` VALUES (1);
INSERT INTO `users` VALUES (2);

DROP VIEW IF EXISTS `buyers`;
CREATE ALGORITHM = UNDEFINED SQL SECURITY DEFINER VIEW `buyers` AS select `u`.`id` AS `id`,`o`.`total` AS `total` from (`users` `u` join `orders` `o` on((`o`.`user_id` = `u`.`id`)));

DROP TRIGGER IF EXISTS `free`;
delimiter ;;
CREATE TRIGGER `free` BEFORE INSERT ON `orders` FOR EACH ROW BEGIN
  SET NEW.total = 0;
END
;;
delimiter ;

SET FOREIGN_KEY_CHECKS = 1;
