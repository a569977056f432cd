/*
SQLyog Community
Written for these tests, in the layout of that tool's exports.
*/

/*!40101 SET NAMES utf8 */;

/*!40101 SET SQL_MODE=''*/;

/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
CREATE DATABASE /*!32312 IF NOT EXISTS*/`store` /*!40100 DEFAULT CHARACTER SET latin1 */;

USE `store`;

DROP TABLE IF EXISTS `orders`;

CREATE TABLE `orders` (
  `id` int(11) NOT NULL,
  `user_id` int(11) NOT NULL,
  `total` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`),
  CONSTRAINT `buyer` FOREIGN KEY (`user_id`) REFERENCES `users` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=latin1;

insert  into `orders`(`id`,`user_id`,`total`) values (1,1,5),(2,2,7);

DROP TABLE IF EXISTS `users`;

CREATE TABLE `users` (
  `id` int(11) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1;

insert  into `users`(`id`) values 
(1),
(2);

DELIMITER $$

/*!50003 DROP TRIGGER*//*!50032 IF EXISTS */ /*!50003 `free` */$$

/*!50003 CREATE */ /*!50017 DEFINER = 'root'@'localhost' */ /*!50003 TRIGGER `free` BEFORE INSERT ON `orders` FOR EACH ROW BEGIN
  SET NEW.total = 0;
END */$$

DELIMITER ;

DROP TABLE IF EXISTS `buyers`;

/*!50001 DROP VIEW IF EXISTS `buyers` */;
/*!50001 DROP TABLE IF EXISTS `buyers` */;

/*!50001 CREATE TABLE  `buyers`(
 `id` int(11) ,
 `total` int(11) 
)*/;

/*!50001 DROP TABLE IF EXISTS `buyers` */;
/*!50001 DROP VIEW IF EXISTS `buyers` */;

/*!50001 CREATE ALGORITHM=UNDEFINED DEFINER=`root`@`localhost` SQL SECURITY DEFINER VIEW `buyers` AS (select `u`.`id` AS `id`,`o`.`total` AS `total` from (`users` `u` join `orders` `o` on((`o`.`user_id` = `u`.`id`)))) */;

/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
