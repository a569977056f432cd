-- MySQL Workbench Forward Engineering
-- Written for these tests, in the layout of that tool's scripts.

SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0;
SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0;
SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES';

DROP SCHEMA IF EXISTS `store` ;
CREATE SCHEMA IF NOT EXISTS `store` DEFAULT CHARACTER SET utf8 ;
SHOW WARNINGS;
USE `store` ;

CREATE TABLE IF NOT EXISTS `store`.`users` (
  `id` INT NOT NULL,
  PRIMARY KEY (`id`))
ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS `store`.`orders` (
  `id` INT NOT NULL AUTO_INCREMENT,
  `user_id` INT NOT NULL,
  `total` INT NULL,
  PRIMARY KEY (`id`),
  INDEX `fk_orders_users_idx` (`user_id` ASC) VISIBLE,
  CONSTRAINT `fk_orders_users`
    FOREIGN KEY (`user_id`)
    REFERENCES `store`.`users` (`id`)
    ON DELETE CASCADE
    ON UPDATE NO ACTION)
ENGINE = InnoDB;

USE `store` ;
CREATE TABLE IF NOT EXISTS `store`.`buyers` (`id` INT, `total` INT);

DROP TABLE IF EXISTS `store`.`buyers`;
DROP VIEW IF EXISTS `store`.`buyers` ;
USE `store`;
CREATE  OR REPLACE VIEW `store`.`buyers` AS select `store`.`users`.`id`, o.total from `store`.`users` join store.orders o on o.user_id = `store`.`users`.`id`;

SET SQL_MODE=@OLD_SQL_MODE;
SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS;
SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS;

START TRANSACTION;
USE `store`;
INSERT INTO `store`.`users` (`id`) VALUES (1);
INSERT INTO `store`.`users` (`id`) VALUES (2);
INSERT INTO `store`.`orders` (`id`, `user_id`, `total`) VALUES (1, 1, 5);
INSERT INTO `store`.`orders` (`id`, `user_id`, `total`) VALUES (2, 2, 7);

COMMIT;
